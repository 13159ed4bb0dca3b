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
    figures: [figure2, from_equations, as_published, comparison]
