from lecam.cli import main

main(prog_name="lecam")
