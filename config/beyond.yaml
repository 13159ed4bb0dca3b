# What the CHOMP paper leaves open. docs/choosing.md draws its advice from these sweeps.
sweeps:
  frames:
    n_trials: 50
    n_timed_trials: 0
    scene: {mixture: uniform}
    axes:
      scene.n_frames: {log: [10, 10000, 4]}
    methods: &told
      - {name: chomp, order: [1, 2, 4]}
      - {name: group_lasso}
      - {name: refit}

  density:
    n_trials: 50
    n_timed_trials: 0
    scene: {mixture: uniform}
    axes:
      scene.density: [0.01, 0.025, 0.05, 0.1, 0.2]
    methods: *told

  atoms:
    n_trials: 50
    n_timed_trials: 0
    scene: {mixture: uniform}
    axes:
      scene.n_atoms: [1, 2, 3, 4, 6]
    methods: *told

  noise:
    n_trials: 50
    n_timed_trials: 0
    scene: {mixture: uniform}
    axes:
      scene.noise_std: [0.25, 0.5, 1, 2, 4]
    methods: *told

  dimensions:
    n_trials: 30
    n_timed_trials: 0
    scene: {mixture: uniform, n_frames: 500, density: 0.02}
    axes:
      scene.field_shape: [[1728], [36, 48], [12, 12, 12]]
      scene.patch_shape: [[25], [5, 5], [3, 3, 3]]
    paired:
      - [scene.field_shape, scene.patch_shape]
    methods: *told

  unknown_count:
    n_trials: 200
    n_timed_trials: 0
    axes:
      scene.mixture: [none, realistic, uniform]
    methods:
      - {name: chomp, order: [2, 4], given_count: false, given_noise_std: false}
      - {name: group_lasso, given_count: false, given_noise_std: false}
      - {name: refit, given_count: false, given_noise_std: false}

  # The next four ask when orders 3 and 4 pay. Their sources have no mean and heavy tails, which
  # favours order 4; `whiten` and refit are the best uses of order 2.
  uneven_noise:
    n_trials: 300
    n_timed_trials: 0
    scene: {signal_mean: 0, signal_variance: 1, signal_excess_kurtosis: 50}
    axes:
      scene.noise_unevenness: [0, 0.1, 0.2, 0.35, 0.5]
    figures:
      - {name: against_order_2, kind: difference, x: noise_unevenness, y: aurc}
    methods: &orders
      - {name: chomp, order: [2, 3, 4], given_noise_std: false}
      - {name: chomp, whiten: true, order: [2, 4], given_noise_std: false}
      - {name: refit, given_noise_std: false}

  correlated_noise:
    n_trials: 100
    n_timed_trials: 0
    scene: {signal_mean: 0, signal_variance: 0.2, signal_excess_kurtosis: 50}
    axes:
      scene.noise_correlation_length: [0, 0.5, 1, 2, 4]
    methods: *orders

  heavy_tailed_noise:
    n_trials: 100
    n_timed_trials: 0
    scene: {signal_mean: 0, signal_variance: 0.2, signal_excess_kurtosis: 50}
    axes:
      scene.noise_excess_kurtosis: [0, 1, 3, 10]
    methods: *orders

  skewed_sources:
    n_trials: 100
    n_timed_trials: 0
    scene: {signal_mean: 0, signal_variance: 0.1}
    axes:
      scene.signal_skewness: [0, 2, 5, 10, 20]
    methods: *orders

  size:
    n_trials: 3
    scene: {mixture: uniform}
    axes:
      scene.field_shape: [[512], [2048], [8192]]
      scene.n_frames: [100, 1000, 10000]
    methods:
      - {name: chomp, order: [2, 4]}
      - {name: refit}

  # Gaussian spots as a camera sees them, with one flaw at a time and then all at once.
  flaws:
    n_trials: 20
    n_timed_trials: 0
    hit_radius: 1.5
    scene:
      field_shape: [48, 48]
      patch_shape: [7, 7]
      n_frames: 500
      n_sources: 15
      min_distance: 5
      spot_width: 1.2
      background: 100
      signal_mean: 4
      signal_variance: 50
      signal_skewness: 3.5
    axes:
      scene:
        - {label: none}
        - {label: between pixels, between_pixels: true}
        - {label: uneven widths, spot_width_spread: 0.15}
        - {label: bleaching, bleaching: 0.1}
        - {label: flicker, flicker: 0.01}
        - {label: a dropped frame, n_dropped_frames: 1}
        - {label: hot pixels, n_hot_pixels: 2}
        - {label: uneven background, background_ramp: 20}
        - {label: slow noise, noise_time_correlation: 0.9}
        - label: all
          between_pixels: true
          spot_width_spread: 0.15
          bleaching: 0.1
          flicker: 0.01
          n_dropped_frames: 1
          n_hot_pixels: 2
          background_ramp: 20
          noise_time_correlation: 0.9
    methods:
      - {name: refit, given_count: false, given_noise_std: false}
      - {name: chomp, given_count: false, given_noise_std: false}
      - {name: group_lasso, given_count: false, given_noise_std: false}

  # Traces that break the model of FCSS, in one way at a time.
  trace_flaws:
    task: deconvolve
    n_trials: 20
    n_timed_trials: 0
    scene: {n_traces: 1}
    axes:
      scene:
        - {label: none}
        - {label: running mean, running_mean_frames: 3}
        - {label: smoothed, smoothing_frames: 2}
        - {label: coloured noise, noise_correlation: 0.5}
        - {label: interpolated, interpolated: true}
        - {label: heavy tails, noise_tail: 0.5}
        - {label: shot noise, shot_noise: 2}
        - {label: flashes, flash_rate_hz: 0.1}
        - {label: a step up, step: 3}
        - {label: a step down, step: -3}
        - {label: dips, dip_rate_hz: 0.1}
        - {label: sustained firing, sustained_rate_hz: 12}
    methods: [fcss, nonnegative, template_matching]
