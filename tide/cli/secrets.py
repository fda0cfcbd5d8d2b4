"""Keeps a mistyped `--kafka` setting from being quoted back as an unknown option or a missing file."""

from typing import Any

from typer.core import TyperCommand

from tide.errors import InputError


class DiscreetCommand(TyperCommand):
    """A command that checks what is around `--kafka` before the parser can quote it."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        options = {spelling for option in self.get_params(ctx) for spelling in option.opts if spelling[0] == "-"}
        for place, argument in enumerate(args):
            if not argument.startswith("--kafka"):
                continue
            following = args[place + (2 if argument == "--kafka" else 1) :][:1]
            stray = any(word.partition("=")[0] not in options and not word.startswith("kafka:") for word in following)
            if stray or argument.partition("=")[0] != "--kafka":
                raise InputError(
                    "--kafka takes one name=value, in quotes if it has spaces, and only an option or the topic may "
                    "follow it. What was given is not shown, since it may be secret."
                )
        return super().parse_args(ctx, args)
