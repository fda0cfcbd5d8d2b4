"""The settings of the Kafka client. Any part of one may be secret, so they are kept out of every message and file."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from tide.errors import InputError

PREFIX = "TIDE_KAFKA_"
# Kubernetes gives a pod such variables for each service, of which one may be named tide-kafka or tide-kafka-anything.
# No setting of librdkafka has these words.
_KUBERNETES = re.compile(r"_(SERVICE_HOST|PORT)(_|$)")
_KEYWORDS = re.compile(r"true|false|(sasl_)?(plaintext|ssl)|plain|scram-sha-(256|512)|gssapi|oauthbearer", re.I)


@dataclass(frozen=True)
class ClientSettings:
    """`values` are by librdkafka's names. `origins` say where each was given, without quoting what was typed there."""

    values: Mapping[str, str] = field(repr=False)
    origins: Mapping[str, str] = field(repr=False)

    @classmethod
    def of(cls, given: Mapping[str, object]) -> ClientSettings:
        """The environment's, where `TIDE_KAFKA_SASL_PASSWORD` is `sasl.password`, and over them those given."""
        values, origins = {}, {}
        for variable, text in os.environ.items():
            if variable.startswith(PREFIX) and not _KUBERNETES.search(variable):
                name = variable.removeprefix(PREFIX).lower().replace("_", ".")
                values[name], origins[name] = text, f"the variable {variable}"
        for number, (name, value) in enumerate(given.items(), 1):
            values[name] = str(value).lower() if isinstance(value, bool) else str(value)
            origins[name] = f"setting {number} of the {len(given)} in --kafka or [kafka]"
        return cls(values, origins)

    @property
    def timeout(self) -> float:
        """How many seconds to wait for the brokers."""
        try:
            return int(self.values.get("socket.timeout.ms", 30_000)) / 1000
        except ValueError:
            raise InputError("The Kafka setting socket.timeout.ms must be a whole number.") from None

    def redacted(self, message: str) -> str:
        """A message of the client without the values, of which it may quote just a piece or the beginning."""
        if unknown := re.match(r'No such configuration property: "(.*?)"?$', message, re.S):
            # After a slip such as `sasl.password:secret==`, the name holds the secret.
            origin = next((origin for name, origin in self.origins.items() if unknown[1] in name), "one of them")
            return f"librdkafka does not know the name of {self.origins.get(unknown[1], origin)}."
        secrets = [value for value in self.values.values() if value and not _KEYWORDS.fullmatch(value)]
        for secret in sorted(secrets, key=len, reverse=True):
            message = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", message)
        pieces = {piece for secret in secrets for piece in re.findall(r"\w+", secret)}

        def is_secret(word: str) -> bool:
            return word in pieces or (len(word) > 3 and any(piece.startswith(word) for piece in pieces))

        def shown(token: re.Match[str]) -> str:
            is_name = token[0].strip("\"`':,.") in self.values
            return "***" if not is_name and any(map(is_secret, re.findall(r"\w+", token[0]))) else token[0]

        return re.sub(r"\S+", shown, message)
