from rewyn_policy.cli import main

main()
