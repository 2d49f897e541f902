"""Takes pairs of a CA's file and a URL, and prints a line for each: the status, or the error."""
import ssl
import sys
import urllib.request

for ca, url in zip(sys.argv[1::2], sys.argv[2::2]):
    context = ssl.create_default_context(cafile=ca)
    context.verify_flags |= ssl.VERIFY_X509_STRICT  # the default from Python 3.13
    try:
        print(urllib.request.urlopen(url, context=context).status)
    except OSError as error:
        print(error)
