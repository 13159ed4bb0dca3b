# How exactly are spots between pixels found? Run: chomp run examples/spots/study.yaml
study: spots
style: {width_mm: 100, labels: {error: Error (pixels), height: Height of a spot (photons)}}
sweeps:
  heights:
    task: localise
    n_trials: 20
    n_timed_trials: 0
    scene: {name: "mine:spots", width: 1.2}
    axes:
      scene.height: [3, 10, 30]
    hit_radius: 1
    methods:
      - {name: refit}
      - {name: "mine:peaks", label: Peaks}
    metrics: ["mine:error"]
    ranges: {error: [0, null]}
    figures:
      - {name: errors, kind: line, x: height, y: error, hue: method}
      - {name: field, kind: "mine:first_field"}
