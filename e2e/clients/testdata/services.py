"""Prints what four Python clients read from the cloud in the environment."""
import os

from gnocchiclient.v1 import client as gnocchi
from keystoneauth1 import adapter, identity, session
from magnumclient.v1 import client as magnum
from zaqarclient.queues.v2 import client as zaqar

env = os.environ
auth = identity.V3Password(
    env["OS_AUTH_URL"], username=env["OS_USERNAME"], password=env["OS_PASSWORD"], user_domain_id="default",
    project_name=env["OS_PROJECT_NAME"], project_domain_id="default")
cloud = session.Session(auth=auth, verify=env["OS_CACERT"])

print("gnocchi", [metric["name"] for metric in gnocchi.Client(session=cloud).metric.list()])
print("magnum", [cluster.name for cluster in magnum.Client(session=cloud).clusters.list(limit=0)])
queues = zaqar.Client(session=cloud, conf={"auth_opts": {"options": {"os_cacert": env["OS_CACERT"]}}})
print("zaqar", queues.queue("jobs", auto_create=False).message("1").body)
print("discovery", adapter.Adapter(cloud, service_type="image", version="2").get("/images").text)
