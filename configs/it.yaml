# De França's Interaction-Transformation experiment. See docs/it.md.
description: SymTree and IT-ELM against six baselines on real data, with the author's splits.
protocol: folds

# Sets with five folds get six runs a fold, and those with one split get ten.
seeds: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
datasets:
  - {name: airfoil, seeds: &six [0, 1, 2, 3, 4, 5]}
  - {name: concrete, seeds: *six}
  - {name: cpu, seeds: *six}
  - {name: energyCooling, seeds: *six}
  - {name: energyHeating, seeds: *six}
  - {name: towerData, seeds: *six}
  - {name: wineRed, seeds: *six}
  - {name: wineWhite, seeds: *six}
  - {name: yacht, seeds: *six}
  - Chemical-I
  - F05128-f1
  - F05128-f2
  - Tower
  - {name: cpu-prp, seeds: *six}  # cpu with the measured performance as target; not published

# A deterministic system runs once.
systems:
  - {name: symtree, seeds: [0]}
  - it-elm
  - it-elm-lasso
  - {name: ridge, seeds: [0]}
  - {name: lars, seeds: [0]}
  - {name: lasso, seeds: [0]}
  - {name: elastic-net, seeds: [0]}
  - mlp
  - gradient-boosting

methods: [classic]
limits: {seconds: 600, memory_mb: 4096}
