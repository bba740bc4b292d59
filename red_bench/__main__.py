from red_bench.cli.main import main

main(prog_name="red-bench")
