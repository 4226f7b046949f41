from tritonlint.cli import run

run()
