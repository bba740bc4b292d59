description: "Study: does PySR do better with more iterations than the paper's 10?"
datasets: [feynman-53]
systems: [pysr]
limits: {seconds: 1800}
sweep: {name: iterations, set: [systems.pysr.iterations], values: [10, 50, 100, 150, 200]}
