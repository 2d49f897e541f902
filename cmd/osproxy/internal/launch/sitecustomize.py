"""Put on PYTHONPATH by `osproxy exec`, so that a program trusts its proxy whatever CAs it names.

Every Python that the command starts runs this, so it keeps to the syntax of 2.7, and
imports only what the interpreter has loaded already.
"""
import os
import sys

HERE = os.path.dirname(os.path.abspath(__file__))
RUN_CA = os.path.join(HERE, "ca.pem")
# Older versions of requests use pyOpenSSL where it is installed.
CONTEXT_CLASSES = {"ssl": "SSLContext", "OpenSSL.SSL": "Context"}
# These do more than name CAs: the first two beat Session.verify, and openstacksdk makes a cloud of the third.
VARIABLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "OS_CACERT")
ORIGINAL = "OSPROXY_EXEC_ORIGINAL_"


def trust_run_ca(module):
    """Makes a TLS context load the run's CA after any others."""
    context_class = getattr(module, CONTEXT_CLASSES.get(module.__name__, ""), None)
    load_file = getattr(context_class, "load_verify_locations", None)
    if load_file is None:
        return

    def with_run_ca(load):
        def load_both(self, *args, **kwargs):
            result = load(self, *args, **kwargs)
            if os.access(RUN_CA, os.R_OK):  # this process may outlive the run
                load_file(self, RUN_CA)
            return result

        return load_both

    context_class.load_verify_locations = with_run_ca(load_file)
    context_class.set_default_verify_paths = with_run_ca(context_class.set_default_verify_paths)


class TLSModuleFinder(object):
    """Waits for the program's own import: gevent and eventlet must come before ssl."""

    def find_spec(self, name, path=None, target=None):
        if name not in CONTEXT_CLASSES:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1:]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                break
        else:
            return None
        if hasattr(spec.loader, "exec_module"):
            execute = spec.loader.exec_module

            def execute_and_trust(module):
                execute(module)
                trust_run_ca(module)

            spec.loader.exec_module = execute_and_trust
        return spec


def hide_variables():
    """Shows the program the user's own values. Its children, which may not be Python, get those of exec."""
    folder = os.environ.get("OSPROXY_EXEC_FOLDER")
    hidden = {name: os.environ[name] for name in VARIABLES if folder and os.path.dirname(os.environ.get(name, "")) == folder}
    for name, value in hidden.items():
        del os.environ[name]
        if ORIGINAL + name in os.environ:
            os.environ[name] = os.environ[ORIGINAL + name]
        os.putenv(name, value)  # which os.environ does not see

    def copy_for_child():
        environ = dict(os.environ)
        environ.update({name: hidden[name] for name in hidden if environ.get(name) == environ.get(ORIGINAL + name)})
        return environ

    if hidden:
        os.environ.copy = copy_for_child


def run_shadowed():
    """Runs the sitecustomize that the program would have had."""
    sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != HERE]
    this = sys.modules.pop("sitecustomize")
    TLSModuleFinder.module = this  # Python 2 empties a module that nothing refers to
    try:
        import sitecustomize  # noqa: F401
    except ImportError as error:
        if getattr(error, "name", "sitecustomize") != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", this)


if sys.version_info >= (3, 4):
    sys.meta_path.insert(0, TLSModuleFinder())
    for imported in CONTEXT_CLASSES:  # by a .pth file
        if imported in sys.modules:
            trust_run_ca(sys.modules[imported])
    hide_variables()
run_shadowed()
