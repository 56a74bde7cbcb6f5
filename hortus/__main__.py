from hortus.cli import main

main(prog_name="hortus")
