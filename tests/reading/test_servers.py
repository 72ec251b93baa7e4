"""Reading from real servers, which the tests start on loopback."""

import glob
import gzip
import io
import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest

import recproof as rp
from tests.helpers import day

PASSWORD = "s3cr%40t-word"
ROWS = [("1", "007", day(0)), ("2", "B", day(1))]
TABLE = pl.DataFrame(ROWS, schema=["user_id", "sku", "created_at"], orient="row")


@pytest.fixture(scope="module")
def postgres():
    psycopg = pytest.importorskip("psycopg")
    pytest.importorskip("sqlalchemy")
    initdb = shutil.which("initdb") or max(
        glob.glob("/usr/lib/postgresql/*/bin/initdb"), default=""
    )
    if not initdb:
        pytest.skip("install PostgreSQL")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
    with tempfile.TemporaryDirectory() as folder:

        def run(program, *arguments):
            command = [Path(initdb).with_name(program), "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        Path(folder, "password").write_text("s3cr@t-word")
        if user:
            shutil.chown(folder, user)
        run("initdb", "-N", "-U", "ann", "-A", "scram-sha-256", "--pwfile", "password")
        run("pg_ctl", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k {folder}", "start")
        try:
            url = f"postgresql://ann:{PASSWORD}@127.0.0.1:{port}/postgres"
            with psycopg.connect(url) as database:
                database.execute(
                    "CREATE TABLE orders (user_id numeric(9, 2), sku text, created_at timestamptz);"
                    "INSERT INTO orders VALUES (1, '007', '2024-01-01 02:00+02'),"
                    "(2, 'B', '2024-01-02 00:00+00');"
                    "CREATE TABLE products AS SELECT 'B' sku, ARRAY['a', 'b'] tags,"
                    "gen_random_uuid() maker, 2.5::numeric price"
                )
            yield url
        finally:
            run("pg_ctl", "-m", "immediate", "stop")


def test_postgresql_gives_a_log_and_its_attributes(postgres, monkeypatch):
    query = "SELECT * FROM orders WHERE sku LIKE '%' AND created_at::date > '2020-01-01'"
    log = rp.read(postgres, query=query, items=f"{postgres}#products")
    assert log.events.rows() == ROWS
    assert log.items.drop_nulls().select("tags", "price").rows() == [(["a", "b"], 2.5)]
    monkeypatch.setenv("SHOP_URL", postgres)
    assert rp.read("${SHOP_URL}#orders").events.rows() == ROWS


def test_a_query_changes_nothing(postgres):
    with pytest.raises(rp.InputError):
        rp.read(postgres, query="DELETE FROM orders RETURNING sku")
    assert len(rp.read(postgres, query="orders")) == 2


def test_the_password_is_never_shown_or_saved(postgres, cli, tmp_path):
    lists = f"{postgres}#SELECT user_id, sku, 1 AS rank FROM orders"
    runs = [
        cli("inspect", postgres, "--query", "orders", "--items", f"{postgres}#products", "--json"),
        cli("score", lists, f"{postgres}#orders", "--out", tmp_path),
        cli("inspect", postgres),
        cli("inspect", postgres, "--query", "SELECT nothing"),
        cli("inspect", postgres.replace("word", "wrong"), "--query", "orders"),
        cli("inspect", postgres.replace("@127.0.0.1:", "@127.0.0.1:x"), "--query", "orders"),
    ]
    assert [ran.code for ran in runs] == [0, 0, 2, 2, 2, 2], runs
    assert "s3cr" not in "".join(ran.out + ran.err for ran in runs)
    assert not any(b"s3cr" in file.read_bytes() for file in tmp_path.iterdir())


def test_sqlite_is_read_and_never_created(tmp_path):
    pytest.importorskip("sqlalchemy")
    url = f"sqlite:///{tmp_path / 'shop.db'}"
    with pytest.raises(rp.InputError, match="no such file"):
        rp.read(url, query="orders")
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database, database:
        database.execute("CREATE TABLE orders (user, item, time)")
        database.execute(
            "INSERT INTO orders VALUES (1, '007', '2024-01-01'), ('2', 'B', '2024-01-02')"
        )
    assert rp.read(url, query="orders").events.rows() == ROWS


@pytest.fixture
def bucket(monkeypatch):
    server = pytest.importorskip("moto.server").ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    settings = {
        "ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
        "ACCESS_KEY_ID": "test",
        "SECRET_ACCESS_KEY": "test",
        "REGION": "us-east-1",
        "EC2_METADATA_DISABLED": "true",
        "CONFIG_FILE": os.devnull,
        "SHARED_CREDENTIALS_FILE": os.devnull,
    }
    for name, value in settings.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    try:
        yield pytest.importorskip("boto3").resource("s3").create_bucket(Bucket="shop")
    finally:
        server.stop()


def test_s3_gives_the_same_log(bucket):
    for number, row in enumerate(TABLE.iter_slices(1)):
        row.write_parquet(parquet := io.BytesIO())
        text = "Orders\n" + row.select(row.columns[:: 1 - 2 * number]).write_csv(separator=";")
        bucket.put_object(Key=f"parts/{number}.parquet", Body=parquet.getvalue())
        bucket.put_object(Key=f"days/{number}.csv.gz", Body=gzip.compress(text.encode()))
    bucket.put_object(Key="parts/_SUCCESS", Body=b"")
    bucket.put_object(Key="log.jsonl", Body=TABLE.write_ndjson())
    bucket.put_object(Key="bad.csv", Body=TABLE.write_csv() + "\n3,C,soon\n")
    for key in ("parts/", "parts/*.parquet", "days/*.csv.gz", "log.jsonl"):
        assert rp.read(f"s3://shop/{key}").events.rows() == ROWS
    with pytest.raises(rp.InputError, match=r"s3://shop/bad\.csv, line 5, column created_at"):
        rp.read("s3://shop/bad.csv")
    for key in ("absent.csv", "absent/*.csv", "absent.parquet"):
        with pytest.raises(rp.InputError, match="s3://shop/absent"):
            rp.read(f"s3://shop/{key}")
