# How well `chomp cells` does on simulated movies. For your own, see docs/recordings.md.
sweeps:
  light:
    task: recording
    n_trials: 3
    scene:
      simulation: {field_shape: [96, 128], n_frames: 1000, n_cells: 28}
    axes:
      scene.simulation.photons: {log: [0.25, 4, 3]}
    methods:
      - {name: chomp, threshold: [0.7, 1, 1.4], export: false}

  motion:
    task: recording
    n_trials: 3
    scene:
      simulation: {field_shape: [96, 128], n_frames: 1000, n_cells: 28}
    axes:
      scene.simulation.max_shift: [0, 2, 5]
    methods:
      - {name: chomp, correct_motion: [true, false], export: false}
