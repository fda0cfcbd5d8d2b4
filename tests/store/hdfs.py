"""A real NameNode and DataNode on 127.0.0.1, from the jars in the folder that TIDE_HDFS_JARS names."""

import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager
from xml.etree import ElementTree

SERVERS = "org.apache.hadoop.hdfs.server"
LOGGING = """log4j.rootLogger=INFO,console
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.layout=org.apache.log4j.SimpleLayout
"""


@contextmanager
def running_hdfs(jars, folder):
    """Give the URL of a new, empty file system."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        url = f"hdfs://127.0.0.1:{probe.getsockname()[1]}"
    _configure(folder, url)
    java = ["java", "-Xmx256m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Djava.net.preferIPv4Stack=true"]
    java += ["-cp", f"{folder}:{jars}/*"]
    subprocess.run([*java, f"{SERVERS}.namenode.NameNode", "-format", "-force"], check=True, capture_output=True)
    with ExitStack() as stack:
        log, servers = stack.enter_context(open(folder / "hdfs.log", "w")), []
        for server in ("namenode.NameNode", "datanode.DataNode"):
            process = stack.enter_context(subprocess.Popen([*java, f"{SERVERS}.{server}"], stdout=log, stderr=log))
            stack.callback(process.kill)
            servers.append(process)
        deadline = time.monotonic() + 180
        while "Successfully sent block report" not in (said := (folder / "hdfs.log").read_text()):
            assert time.monotonic() < deadline and all(server.poll() is None for server in servers), said[-3000:]
            time.sleep(0.2)
        yield url


def _configure(folder, url):
    addresses = ("namenode.http-address", "datanode.address", "datanode.http.address", "datanode.ipc.address")
    settings = {f"dfs.{name}": "127.0.0.1:0" for name in addresses} | {
        "fs.defaultFS": url,
        "hadoop.tmp.dir": folder / "data",
        "dfs.replication": 1,
        "dfs.webhdfs.enabled": "false",
        "dfs.datanode.hostname": "127.0.0.1",
        "dfs.namenode.datanode.registration.ip-hostname-check": "false",
        "dfs.namenode.safemode.extension": 0,
    }
    root = ElementTree.Element("configuration")
    for name, value in settings.items():
        item = ElementTree.SubElement(root, "property")
        ElementTree.SubElement(item, "name").text = name
        ElementTree.SubElement(item, "value").text = str(value)
    for site in ("core-site.xml", "hdfs-site.xml"):
        ElementTree.ElementTree(root).write(folder / site)
    (folder / "log4j.properties").write_text(LOGGING)
    for page in ("hdfs", "datanode", "static"):  # the servers do not start without folders for their web pages
        (folder / "webapps" / page).mkdir(parents=True)
