"""Which TLS certificates to trust."""

import re
import ssl
from pathlib import Path

from plate_locator import OptionError

_MAX_BYTES = 1_000_000
_PEM = re.compile(rb"-----BEGIN CERTIFICATE-----[\s\w+/=]+-----END CERTIFICATE-----")
_NO_CHECK_TIME = 0x200000  # OpenSSL's X509_V_FLAG_NO_CHECK_TIME, which `ssl` gives no name


def create_tls_context(certificate: Path | None = None) -> ssl.SSLContext:
    """A client context that trusts the system's authorities, or else only `certificate`.

    A camera's own certificate rarely names its address, and its dates come from a clock that may
    never have been set. So neither is checked: holding the certificate's key identifies the camera.

    Args:
        certificate: A PEM or DER file. Only its first certificate is used, since the others in a
            chain are authorities that have signed for other hosts too.

    Raises:
        OptionError: The file cannot be read, or holds no certificate.
    """
    if certificate is None:
        context = ssl.create_default_context()
        # Strict mode demands RFC 5280 extensions that a private authority often lacks, as one made
        # by Mosquitto's manual does. Signatures, dates and host names are checked without it.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        return context
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN | _NO_CHECK_TIME
    try:
        with certificate.open("rb") as file:
            data = file.read(_MAX_BYTES)
        pem_match = _PEM.search(data)
        context.load_verify_locations(cadata=pem_match[0].decode() if pem_match else data)
    except ssl.SSLError, ValueError:
        raise OptionError(f"{certificate} holds no certificate in PEM or DER form") from None
    except OSError as error:
        raise OptionError(f"cannot read the certificate {certificate}: {error.strerror}") from None
    return context
