# The default study: every rule, on problems small enough for a minute or so.
sweeps:
  figure4:
    task: localise
    n_trials: 40
    scene: {margin: [10, 12]}
    axes:
      scene.mixture: [none, realistic, uniform]
    methods:
      - {name: published, order: [1, 2, 4]}
      - {name: chomp, order: [1, 2, 4]}
      - {name: group_lasso}
      - {name: refit}
      - {name: oracle}
      - {name: "example_method:strongest", n_trials: 10}
    figures: [figure2, from_equations, as_published, comparison]

  recordings:
    task: recording
    scene:
      simulation: {field_shape: [64, 96], n_frames: 500, n_cells: 14, max_shift: 3, bleaching: 0.1}
    methods:
      - {name: chomp, correct_motion: [true, false]}

  compressed_example:
    task: compressed
    scene: {n_frames: 25}
    axes:
      scene.n_measurements: [15, 30]
    methods: [fcss, basis_pursuit]
    figures: [states]

  compressed_measurements:
    task: compressed
    scene: {n_frames: 15, n_states: 60, first_sparsity: 6, n_first_measurements: 40}
    axes:
      scene.n_measurements: [6, 12, 24]
      scene.sparsity: [2, 4]
    figures: [transition]

  compressed_noise:
    task: compressed
    scene: {n_frames: 15, n_states: 60, first_sparsity: 6, n_measurements: 30}
    axes:
      scene.noise_std: {log: [1e-4, 1e-1, 4]}
    figures: [noise]

  compressed_calcium:
    task: compressed
    scene:
      calcium: {n_traces: 108, n_projections: 72, n_frames: 60}
    figures: [reconstruction]

  deconvolution:
    task: deconvolve
    n_trials: 3
    n_timed_trials: 0
    methods: [fcss, nonnegative, template_matching, inverse_filtering]
    figures: [methods]

  chain:
    task: chain
    n_trials: 2
    scene: {n_frames: 1000}
    figures: [chain]
