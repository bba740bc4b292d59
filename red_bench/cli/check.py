import sys

import click


@click.command()
@click.argument("system")
def check(system: str) -> None:
    """Test that a system keeps the contract.

    SYSTEM is a name, FILE.py or FILE.py:CLASS.
    """
    from red_bench.bench.contract import check_system, load_system

    failed = False
    for promise, fault in check_system(load_system(system)):
        click.echo(f"FAILED  {promise}: {fault}" if fault else f"ok      {promise}")
        failed = failed or bool(fault)
    sys.exit(int(failed))
