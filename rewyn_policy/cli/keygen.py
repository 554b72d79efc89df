"""`rewyn-policy keygen`."""

import click

from rewyn_policy.cli.output import emit
from rewyn_policy.errors import UsageError
from rewyn_policy.wording import printable


@click.command("keygen")
@click.argument("name", type=click.Path())
@click.option(
    "--type",
    "kind",
    type=click.Choice(["p256", "ed25519"]),
    default="p256",
    show_default=True,
    help="Every verifier accepts P-256.",
)
@click.option(
    "--encrypt",
    is_flag=True,
    help="With the password in REWYN_POLICY_KEY_PASSWORD, or one that you type.",
)
def command(name: str, kind: str, encrypt: bool) -> None:
    """Write a signing key, NAME.key, and its public half, NAME.pub. Neither is overwritten.

    \b
    Example:
      rewyn-policy keygen gate
    """
    from rewyn_policy.attestation.private_keys import find_password, generate_key
    from rewyn_policy.cli.signing import password_prompt

    name = name.removesuffix(".key")
    if not name or name.endswith("/"):
        raise UsageError("give the key a name, such as: rewyn-policy keygen gate")
    password = find_password(password_prompt(twice=True), "--encrypt") if encrypt else None
    if password == "":
        raise UsageError("the password is empty; give one, or leave out --encrypt")
    public, shown = generate_key(name, kind, password), printable(name)
    emit(
        f"wrote {shown}.key: keep it secret, and use it only for this gate\n"
        f"wrote {shown}.pub: {public}, for whoever verifies"
    )
