"""The `rewyn-policy` command: a file per subcommand. Only this package prints or exits."""

from rewyn_policy.cli.main import main, run

__all__ = ["main", "run"]
