# The evaluations of the CHOMP paper and the FCSS slides, at full size.
sweeps:
  figure4:
    task: localise
    n_trials: 10000
    n_timed_trials: 20
    scene: {margin: [10, 12]}
    axes:
      scene.mixture: [none, realistic, uniform]
    methods:
      - {name: published, order: [1, 2, 4]}
      - {name: chomp, order: [1, 2, 4]}
      - {name: group_lasso, n_trials: 200}
      - {name: refit}
      - {name: oracle, n_trials: 200}
    reference: refit
    figures:
      - from_equations
      - as_published
      - comparison
      - figure2
      - name: against_refit
        title: Each method against refit, field by field
        kind: difference
        x: mixture
        y: [aurc, recall]
        where: {method: [chomp, group_lasso, oracle]}

  compressed_example:
    task: compressed
    n_trials: 2
    axes:
      scene.n_measurements: [15, 30]
    methods: [fcss, basis_pursuit]
    figures: [states]

  compressed_measurements:
    task: compressed
    n_trials: 3
    scene: {n_frames: 40}
    axes:
      scene.n_measurements: [8, 15, 22, 30, 45]
      scene.sparsity: [2, 4, 8]
    figures: [transition]

  compressed_noise:
    task: compressed
    n_trials: 3
    scene: {n_frames: 40, n_first_measurements: 100, n_measurements: 40}
    axes:
      scene.noise_std: {log: [1e-4, 1e-1, 7]}
    figures: [noise]

  compressed_calcium:
    task: compressed
    scene:
      # For your own traces, add `traces: FILE` and their `frame_rate`.
      calcium: {n_traces: 108, n_projections: 72}
    methods:
      - {name: fcss, transition: scalar, given_noise_std: false}
    figures: [reconstruction]

  deconvolution:
    task: deconvolve
    n_trials: 10
    n_timed_trials: 0
    axes:
      scene.noise_std: [0.1, 0.2, 0.3, 0.5, 0.8]
      scene.drift: [0, 1]
    methods:
      - fcss
      - nonnegative
      - template_matching
      - {name: inverse_filtering, threshold: [null, 2.5]}
    figures:
      - methods
      - name: against_fcss
        title: Each method against FCSS, trace by trace
        kind: difference
        x: noise_std
        y: correlation_40ms
        col: drift

  chain:
    task: chain
    n_trials: 10
    axes:
      scene.noise_std: [0.1, 0.2, 0.4, 0.8]
    methods: [refit, chomp]
    figures: [chain]
