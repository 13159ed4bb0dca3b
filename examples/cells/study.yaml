# chomp's defaults beside suite2p at twelve settings, on simulated movies and a labelled one. Run:
#   SUITE2P_PYTHON=/path/to/python chomp run examples/cells/study.yaml --config data=/path/to/data
study: cells
data: $CHOMP_DATA
sweeps:
  labelled:
    task: recording
    scene:
      recording:
        name: labelled_two_photon
        parts: movies/labelled_two_photon.tif
        labels: movies/labelled_two_photon.regions.json
        frame_rate: 2.33
        diameter: 10
    methods:
      - {name: chomp, export: false}
      - {name: "peers:suite2p", label: suite2p, detector: [sparsery1, sourcery],
         threshold: [0.5, 0.6, 0.7, 1], seconds_per_trial: 15}
      - {name: "peers:suite2p", label: suite2p sparsery2, threshold: [0.25, 0.3, 0.35, 0.5],
         seconds_per_trial: 15}
    metrics: ["metrics:best_f1"]
    ranges: {best_f1: [0, 1]}
    depends_on: [run_suite2p.py]

  simulated:
    task: recording
    scene: {simulation: {}}
    methods:
      - {name: chomp, export: false}
      - {name: "peers:suite2p", label: suite2p, detector: [sparsery1, sparsery2, sourcery],
         threshold: [0.5, 1, 1.4, 2], seconds_per_trial: 30}
    metrics: ["metrics:best_f1", "metrics:active_f1"]
    ranges: {best_f1: [0, 1], active_f1: [0, 1]}
    depends_on: [run_suite2p.py]

  variations:
    task: recording
    scene: {simulation: {}}
    axes:
      scene:
        - {label: defaults}
        - {label: motion, simulation: {max_shift: 5}}
        - {label: bleaching, simulation: {bleaching: 0.3}}
        - {label: dim, simulation: {photons: 0.5}}
        - {label: bright, simulation: {photons: 20}}
        - {label: strong neuropil, simulation: {neuropil: 3}}
        - {label: crowded, simulation: {n_cells: 300}}
        - {label: short, simulation: {n_frames: 300}}
        - {label: 2 Hz, simulation: {frame_rate: 2}}
        - {label: 30 Hz, simulation: {frame_rate: 30}}
        - {label: small cells, simulation: {diameter: 6}}
        - {label: large cells, simulation: {diameter: 20, n_cells: 40}}
        - {label: all silent, simulation: {silent_fraction: 1}}
        - {label: no cells, simulation: {n_cells: 0}}
    methods:
      - {name: chomp, export: false}
