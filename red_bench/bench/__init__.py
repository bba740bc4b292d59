"""Running a benchmark: config, plan, task, runner, store."""
