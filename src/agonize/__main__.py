from agonize.cli.main import main

main()
