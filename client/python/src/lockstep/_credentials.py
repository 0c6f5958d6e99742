"""A client's share of what `lockstep init-cluster` writes."""

import os
from pathlib import Path

import grpc

from lockstep._errors import BadInputError


def channel_credentials(folder: Path) -> grpc.ChannelCredentials:
    """As common/rpc/credentials.cc finds them."""
    own = folder / "client" if (folder / "client").is_dir() else folder
    try:
        authority = (own / "ca.pem").read_bytes()
        file, given = own / "client.token", os.environ.get("LOCKSTEP_CLIENT_TOKEN")
        token = given if given and not file.exists() else file.read_text()
    except OSError as error:
        raise BadInputError(
            f"cannot read {error.filename}: {error.strerror}; credentials= takes what "
            "`lockstep init-cluster` wrote, or its folder `client`"
        ) from None
    return grpc.composite_channel_credentials(
        grpc.ssl_channel_credentials(authority), grpc.access_token_call_credentials(token.strip())
    )
