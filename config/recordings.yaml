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

  # What goes wrong at a microscope, one thing at a time.
  flaws:
    task: recording
    n_trials: 2
    scene:
      simulation: {field_shape: [128, 128], n_frames: 1000, n_cells: 33, photons: 4}
    axes:
      scene:
        - {label: none}
        - {label: rigid motion, simulation: {max_shift: 5}}
        - {label: local motion, simulation: {local_motion: 3}}
        - {label: scan offset, simulation: {scan_offset: 4}}
        - {label: flashes, simulation: {flash_interval: 150}}
        - {label: a saturated frame, simulation: {saturated_frames: 1}}
        - {label: a step in gain, simulation: {gain_step: 1.4}}
        - {label: dark level, simulation: {dark_level: 8000}}
        - {label: missing border, simulation: {missing_border: 3}}
    methods:
      - {name: chomp, export: false}
