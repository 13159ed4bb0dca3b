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
    figures: [figure2, from_equations, as_published, comparison]

  recordings:
    task: recording
    n_trials: 2
    scene:
      simulation: {field_shape: [64, 96], n_frames: 500, n_cells: 14, max_shift: 3, bleaching: 0.1}
    axes:
      scene.simulation.photons: [1, 4]
    methods:
      - {name: chomp, correct_motion: [true, false]}
