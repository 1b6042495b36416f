from skymarshal_cli.main import main

main()
