"""TLS and passwords, against a broker and a database that demand them."""

import shutil
import subprocess

import pytest
from confluent_kafka.admin import AclBinding

from moorage.kafka.brokers import Brokers, KafkaUnavailable
from moorage.kafka.topics import ensure_topics
from moorage.log.errors import DatabaseError
from moorage.log.store import open_log
from moorage.wire.errors import MoorageError
from scripts.local_services import Kafka, Postgres, free_port
from tests.builders import large_node, small_pod
from tests.service.harness import Serve, Topics, execute

PASSWORD = "correct-horse"
LOGIN = "org.apache.kafka.common.security"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    command = "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -keyout key.pem -out cert.pem"
    names = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*command.split(), *names], cwd=folder, check=True, capture_output=True)
    both = (folder / "key.pem").read_text() + (folder / "cert.pem").read_text()
    (folder / "keystore.pem").write_text(both)
    (folder / "password").write_text(f"{PASSWORD}\n")
    return folder


@pytest.fixture(scope="module")
def broker(kafka, files):
    """With two more listeners: `secure` for SASL over TLS, `mutual` for client certificates."""
    broker = Kafka()
    broker.secure, broker.mutual = (f"127.0.0.1:{free_port()}" for _ in range(2))
    for key in ("listeners", "advertised.listeners"):
        broker.properties[key] += f",SASL_SSL://{broker.secure},SSL://{broker.mutual}"
    broker.properties["listener.security.protocol.map"] += ",SASL_SSL:SASL_SSL,SSL:SSL"
    broker.properties |= {
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:CN=test",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": files / "keystore.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": files / "cert.pem",
        "listener.name.ssl.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": (
            f"{LOGIN}.scram.ScramLoginModule required;"
        ),
        "listener.name.sasl_ssl.plain.sasl.jaas.config": (
            f'{LOGIN}.plain.PlainLoginModule required user_moorage="{PASSWORD}";'
        ),
    }
    broker.format_options = ["--add-scram", f"SCRAM-SHA-512=[name=moorage,password={PASSWORD}]"]
    with broker:
        yield broker


@pytest.fixture(scope="module")
def database(postgres, files):
    """Admits users other than `moorage` only over TLS and with a password."""
    database = Postgres()
    rules = "host all moorage 127.0.0.1/32 trust\nhostssl all all 127.0.0.1/32 scram-sha-256\n"
    (database.folder / "hba").write_text(rules)
    shutil.copy(files / "keystore.pem", database.folder)
    (database.folder / "keystore.pem").chmod(0o600)
    database.own(database.folder / "keystore.pem")
    database.settings |= {"ssl": "on", "hba_file": database.folder / "hba"}
    for setting in ("ssl_cert_file", "ssl_key_file"):
        database.settings[setting] = database.folder / "keystore.pem"
    with database:
        yield database


@pytest.fixture
def sasl(files):
    return {
        "MOORAGE_KAFKA_SECURITY_PROTOCOL": "SASL_SSL",
        "MOORAGE_KAFKA_SASL_MECHANISM": "SCRAM-SHA-512",
        "MOORAGE_KAFKA_CA_FILE": str(files / "cert.pem"),
        "MOORAGE_KAFKA_USERNAME": "moorage",
        "MOORAGE_KAFKA_PASSWORD_FILE": str(files / "password"),
    }


def permit(broker, pool):
    """No more than the operations page asks for."""
    topics = Topics(broker.hosts, pool)
    rights = [
        ("TOPIC", topics.events, ["CREATE", "READ"]),
        ("TOPIC", topics.decisions, ["CREATE", "READ", "WRITE"]),
        ("TRANSACTIONAL_ID", f"moorage.{pool}", ["WRITE"]),
    ]
    bindings = [
        AclBinding(kind, name, "LITERAL", "User:moorage", "*", operation, "ALLOW")
        for kind, name, operations in rights
        for operation in operations
    ]
    for created in topics.admin.create_acls(bindings).values():
        created.result()


def set_all(monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)


async def test_serving_over_tls_with_passwords_from_files(broker, database, files, sasl, pool):
    await execute(database.url, f"CREATE ROLE service LOGIN PASSWORD '{PASSWORD}'")
    await execute(database.url, "CREATE SCHEMA AUTHORIZATION service")
    permit(broker, pool)
    url = database.url.replace("moorage@", "service@")
    verified = f"{url}?sslmode=verify-full&sslrootcert={files / 'cert.pem'}"
    env = sasl | {"MOORAGE_DB_PASSWORD_FILE": str(files / "password")}
    async with Serve(broker.secure, verified, pool, env=env) as serve:
        await serve.leading()
        topics = Topics(broker.hosts, pool)
        topics.send(large_node("n1"), small_pod("a"))
        assert (await topics.read(1))[0]["node"] == "n1"
        assert PASSWORD not in (await serve.get("/metrics"))[1]
    assert PASSWORD not in serve.output

    wrong = verified.replace("service@", "service:wrong-horse@")
    with pytest.raises(DatabaseError, match="password authentication failed") as refusal:
        async with open_log(wrong, pool):
            pass
    assert "horse" not in str(refusal.value)


async def test_channel_binding_is_met_by_verifying_the_certificate(database, files, monkeypatch):
    await execute(database.url, f"CREATE ROLE bound LOGIN PASSWORD '{PASSWORD}'")
    url = database.url.replace("moorage@", f"bound:{PASSWORD}@")
    url += "?sslmode=require&channel_binding=require"
    assert await execute(f"{url}&sslrootcert={files / 'cert.pem'}", "SELECT 1") == [(1,)]
    with pytest.raises(DatabaseError, match=r"channel_binding=require .* with sslrootcert"):
        await execute(url, "SELECT 1")

    monkeypatch.setenv("SSL_CERT_FILE", str(files / "cert.pem"))  # the system now trusts it
    assert await execute(url, "SELECT 1") == [(1,)]
    with pytest.raises(DatabaseError, match="Hostname mismatch"):
        await execute(url.replace("127.0.0.1", "localhost"), "SELECT 1")


async def test_sasl_plain(broker, sasl, pool, monkeypatch):
    set_all(monkeypatch, sasl | {"MOORAGE_KAFKA_SASL_MECHANISM": "PLAIN"})
    with pytest.raises(KafkaUnavailable, match="refuses this user the topic"):
        await ensure_topics(Brokers(broker.secure), pool)
    permit(broker, pool)
    assert (await ensure_topics(Brokers(broker.secure), pool)).event_partitions == 1


async def test_a_client_certificate(broker, files, pool, monkeypatch):
    monkeypatch.setenv("MOORAGE_KAFKA_SECURITY_PROTOCOL", "SSL")
    monkeypatch.setenv("MOORAGE_KAFKA_CA_FILE", str(files / "cert.pem"))
    with pytest.raises(KafkaUnavailable):
        await ensure_topics(Brokers(broker.mutual), pool)
    monkeypatch.setenv("MOORAGE_KAFKA_CERT_FILE", str(files / "cert.pem"))
    monkeypatch.setenv("MOORAGE_KAFKA_KEY_FILE", str(files / "key.pem"))
    assert (await ensure_topics(Brokers(broker.mutual), pool)).event_partitions == 1


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"MOORAGE_KAFKA_PASSWORD": "wrong-horse"}, "Authentication failed"),
        ({"MOORAGE_KAFKA_CA_FILE": ""}, "certificate verify failed"),
    ],
)
async def test_a_refusal_says_why(broker, sasl, pool, monkeypatch, change, complaint):
    set_all(monkeypatch, sasl | change)
    with pytest.raises(KafkaUnavailable, match=complaint) as refusal:
        await ensure_topics(Brokers(broker.secure), pool)
    assert "horse" not in str(refusal.value)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"MOORAGE_KAFKA_SECURITY_PROTOCOL": "TLS"}, "set it to one of PLAINTEXT, SSL"),
        ({"MOORAGE_KAFKA_SECURITY_PROTOCOL": "SSL"}, "which SSL would not use"),
        ({"MOORAGE_KAFKA_SECURITY_PROTOCOL": "SASL_PLAINTEXT"}, "TLS files are set"),
        ({"MOORAGE_KAFKA_USERNAME": ""}, "needs MOORAGE_KAFKA_USERNAME"),
        ({"MOORAGE_KAFKA_PASSWORD_FILE": "missing"}, "cannot read missing"),
        ({"MOORAGE_KAFKA_CA_FILE": "missing"}, "cannot load Kafka's TLS files"),
    ],
)
def test_settings_that_cannot_work_are_refused(sasl, monkeypatch, change, complaint):
    set_all(monkeypatch, sasl | change)
    with pytest.raises(MoorageError, match=complaint):
        Brokers("127.0.0.1:1")
