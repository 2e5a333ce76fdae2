from osrbench.cli.app import main

main()
