"""PEM is read in `kubestage.api.pem`. Programs may also import it from here."""

from kubestage.api.pem import Block, blocks, certificate_in

__all__ = ["Block", "blocks", "certificate_in"]
