//! Every file strategy, with the same results wherever the files are kept.

use serde_json::Value;

use super::servers::{Azure, Folder, Ftp, Gcs, Place, S3, Sftp, project_reading};
use crate::support::Outcome;

const SCHEMA: &str = r#"
[tables.prices]
source = "files"
path = "prices.csv"
key = ["sku"]
incremental = { update_file = "price changes.csv" }

[tables.sales]
source = "files"
path = "sales"
incremental = { strategy = "last_extract_time" }

[tables.stock]
source = "files"
path = "stock/*.csv"
key = ["sku"]
incremental = { strategy = "file_name_timestamp" }

[tables.ranged]
source = "files"
path = "ranged.parquet"
key = ["id"]

[tables.events]
key = ["id"]
incremental = { strategy = "log", source = "files", path = "events" }
"#;

const ODD_NAME: &str = "sales/day=2026-04-02/März #2 [50%]+a&b?.csv";

const EVERYTHING: &str = "
    SELECT 'price', concat(sku, ' ', price) FROM S.prices
    UNION ALL SELECT 'sale', concat(day, ' ', id) FROM S.sales
    UNION ALL SELECT 'stock', concat(sku, ' ', held) FROM S.stock
    UNION ALL SELECT 'ranged', concat(count(*), ' ', sum(id)) FROM S.ranged
    UNION ALL SELECT 'event', concat(id, ' ', name) FROM S.events
    ORDER BY 1, 2";

fn event(operation: &str, id: u32, name: &str) -> String {
    format!("{{\"op\": \"{operation}\", \"before\": null, \"after\": {{\"id\": {id}, \"name\": \"{name}\"}}}}\n")
}

fn extracted(outcome: &Outcome) -> [Value; 3] {
    ["S.sales", "S.stock", "S.events"].map(|name| outcome.object(name)["rows"]["extracted"].clone())
}

fn conforms(place: &impl Place) {
    let (files, project) = (Folder::new(), project_reading(&place.source(), SCHEMA));
    files.write("prices.csv", "sku,price\na,1\nb,2\n");
    files.write("sales/day=2026-04-01/a.csv", "id\n1\n2\n");
    files.write(ODD_NAME, "id\n3\n");
    files.write("sales/_SUCCESS", "");
    files.write("sales/.staging/b.csv", "id\n98\n");
    files.write("sales-elsewhere/c.csv", "id\n99\n");
    files.write("stock/2026-04-01.csv", "sku,held\na,10\nb,20\n");
    files.write("stock/notes.txt", "not a table");
    files.write("events/1.jsonl", event("c", 1, "one"));
    let parquet = files.path("ranged.parquet");
    let numbers = "SELECT * FROM (VALUES (1), (2), (4)) AS numbers(id)";
    project.silt(&["query", numbers, "--format", "parquet", "--output", parquet.to_str().unwrap()]).ok();
    place.publish(&files.path(""));

    assert_eq!(extracted(&project.silt(&["--json", "load"]).ok()), [3, 2, 1]);

    files.write("price changes.csv", "price,sku\n5,b\n6,c\n");
    files.write("sales/day=2026-04-03/d.csv", "id\n4\n");
    files.write("sales/day=2026-04-01/a.csv", "id\n1\n");
    files.write("stock/2026-04-02.csv", "sku,held\nb,21\n");
    files.write("events/2.jsonl", event("u", 1, "uno") + &event("c", 2, "two"));
    place.publish(&files.path(""));

    assert_eq!(extracted(&project.silt(&["--json", "load"]).ok()), [2, 1, 2]);

    std::fs::remove_file(files.path(ODD_NAME)).unwrap();
    place.publish(&files.path(""));

    assert_eq!(extracted(&project.silt(&["--json", "load"]).ok()), [0, 0, 0]);
    let expected = [
        "event,1 uno",
        "event,2 two",
        "price,a 1",
        "price,b 5",
        "price,c 6",
        "ranged,3 7",
        "sale,2026-04-01 1",
        "sale,2026-04-02 3",
        "sale,2026-04-03 4",
        "stock,a 10",
        "stock,b 21",
    ];
    assert_eq!(project.rows(EVERYTHING), expected);
    project.silt(&["verify", "S.stock", "S.sales"]).ok();

    project.write("schemas/T.toml", "[tables.lost]\nsource = \"files\"\npath = \"nowhere/lost.csv\"\n");
    project.silt(&["load", "T"]).fails(1, &["in/nowhere/lost.csv"]);
}

#[test]
fn a_local_folder_conforms() {
    conforms(&Folder::new());
}

#[test]
fn s3_conforms() {
    conforms(&S3::start());
}

#[test]
fn azure_conforms() {
    conforms(&Azure::start());
}

#[test]
fn the_gcs_emulator_conforms() {
    conforms(&Gcs::start());
}

#[test]
fn ftp_conforms() {
    conforms(&Ftp::start());
}

#[test]
fn ftps_conforms() {
    conforms(&Ftp::start_with_tls());
}

#[test]
fn sftp_conforms() {
    conforms(&Sftp::start());
}
