from lecam.cli import run

run()
