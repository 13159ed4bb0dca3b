# FCSS beside OASIS, on neurons whose spikes were recorded electrically. Every method is told only
# the frame rate. Run: chomp run examples/spikes/study.yaml --config data=/path/to/data
study: spikes
data: $CHOMP_DATA
sweeps:
  spikes:
    task: deconvolve
    n_timed_trials: 0
    scene: files
    axes:
      scene.path:
        - spikes/ogb1_12hz.h5
        - spikes/rcamp107_20hz.h5
        - spikes/jrgeco1a_30hz.h5
        - spikes/gcamp6s_59hz.h5
        - spikes/gcamp6f_60hz.h5
        - spikes/gcamp8s_122hz.h5
    methods: &methods
      - {name: fcss, label: FCSS}
      - {name: "peers:oasis", label: OASIS AR(1), seconds_per_trial: 1}
      - {name: "peers:oasis", label: OASIS AR(2), rise: true, seconds_per_trial: 1}
      - {name: "peers:oasis", label: OASIS AR(1) dated, dated: true, seconds_per_trial: 1}
      - {name: "peers:oasis", label: OASIS AR(2) dated, rise: true, dated: true, seconds_per_trial: 1}
      # - {name: "mine:deconvolve"}    # yours, as f(traces, frame_rate) in mine.py
    figures: &figures
      - {name: medians, kind: "medians:draw"}

  more_spikes:
    task: deconvolve
    n_timed_trials: 0
    scene: files
    axes:
      scene.path:
        - more_spikes/pv_gcamp6f_27hz.h5
        - more_spikes/vip_gcamp6f_27hz.h5
        - more_spikes/zebrafish_gcamp6f_30hz.h5
        - more_spikes/gcamp6f_158hz.h5
        - more_spikes/cal520_500hz.h5
    methods: *methods
    figures: *figures
