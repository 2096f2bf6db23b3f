//! The same rows, loaded as schema `O` with `optimized` and as `P` without, must give the same answers.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::{ask, change, engine, fill, plan, table};
use crate::support::Project;

const TABLES: [&str; 3] = ["line", "head", "shop"];

/// Each with whether it has to run on join DDM.
const QUERIES: [(&str, bool); 13] = [
    ("SELECT * FROM #.line", true),
    ("SELECT * FROM #.head WHERE id IN (1, 2, 3)", true),
    ("SELECT id, twice FROM #.line WHERE id = 4", false),
    (
        "SELECT s.name, sum(l.twice), count(*) FROM #.shop s, #.head h, #.line l WHERE l.head = h.id AND h.code = s.code AND h.region = s.region GROUP BY 1",
        true,
    ),
    (
        "SELECT l.id, h.note, s.name FROM #.line l LEFT JOIN #.head h ON h.id = l.head LEFT JOIN #.shop s ON (h.region = s.region AND h.code = s.code)",
        true,
    ),
    ("SELECT l.id, h.note FROM #.head h RIGHT JOIN #.line l ON l.head = h.id AND h.note > 'n4'", true),
    ("SELECT l.id, h.id FROM #.line l JOIN #.head h ON l.head = h.id AND l.amount > h.id WHERE h.note <> 'n1'", true),
    ("SELECT l.id, h.note FROM #.line l JOIN #.head h ON l.head = h.id AND l.id = h.region", true),
    ("SELECT a.id, b.id, h.note FROM #.line a JOIN #.head h ON a.head = h.id JOIN #.line b ON b.head = h.id", true),
    ("SELECT l.id, h.id FROM #.line l FULL JOIN #.head h ON l.head = h.id", false),
    ("SELECT l.id, h.id FROM #.line l LEFT JOIN #.head h ON l.head = h.id AND l.amount > h.id", false),
    ("SELECT h.id, s.name FROM #.head h JOIN #.shop s ON h.code = s.code", false),
    (
        "SELECT id FROM #.head h WHERE NOT EXISTS (SELECT 1 FROM #.line l WHERE l.head = h.id AND l.shop_name > 'n3')",
        true,
    ),
];

fn schema(name: &str, optimized: bool) -> String {
    let line = r##"key = ["id"]
        columns = { id = "long", head = "int", amount = "long" }
        load_filter = "amount IS DISTINCT FROM 3"
        formulas = { twice = "amount * 2", shop_name = "#.shop.name", mixed = "twice + length(#.head.tag)" }
        joins = [{ parent = "#.head", on = { head = "id" } }]"##;
    let head = r##"key = ["id"]
        columns = { id = "long", region = "long", code = "string", note = "string" }
        load_filter = "#.shop.name IS DISTINCT FROM 'n0'"
        formulas = { tag = "note || '-' || coalesce(code, 'none')" }
        joins = [{ parent = "#.shop", on = { code = "code", region = "region" } }]"##;
    let shop = "key = [\"region\", \"code\"]\ncolumns = { region = \"long\", code = \"string\", name = \"string\" }";
    let tables = TABLES.iter().zip([line, head, shop]);
    tables
        .map(|(own, settings)| table(own, &format!("optimized = {optimized}\n{settings}")))
        .collect::<String>()
        .replace('#', name)
}

fn random_rows(random: &mut StdRng, table: &str, count: usize) -> String {
    let mut value = |prefix: &str, below: u32, may_be_null: bool| match may_be_null && random.random_ratio(1, 8) {
        true => String::new(),
        false => format!("{prefix}{}", random.random_range(0..below)),
    };
    let header = match table {
        "line" => "id,head,amount",
        "head" => "id,region,code,note",
        _ => "region,code,name",
    };
    let rows = (0..count).map(|_| match table {
        "line" => [value("", 40, false), value("", 14, true), value("", 12, true)].join(","),
        "head" => [value("", 12, false), value("", 3, true), value("c", 3, true), value("n", 9, true)].join(","),
        _ => [value("", 3, false), value("c", 3, true), value("n", 9, true)].join(","),
    });
    std::iter::once(header.to_owned()).chain(rows).map(|line| line + "\n").collect()
}

fn run(seed: u64) {
    let random = &mut StdRng::seed_from_u64(seed);
    let project = Project::with_files("");
    project.write("schemas/O.toml", schema("O", true));
    project.write("schemas/P.toml", schema("P", false));
    for table in TABLES {
        fill(&project, table, &random_rows(random, table, 25));
    }
    project.silt(&["load"]).ok();
    let (on_disk, in_memory) = (engine(&project), engine(&project));
    in_memory.keep_in_memory(64 << 20);
    for (sql, _) in QUERIES.iter().filter(|(_, is_linked)| *is_linked) {
        assert!(plan(&on_disk, &sql.replace('#', "O")).contains("JoinDdmExec"), "{sql}");
    }

    let mut rows_seen = 0;
    for step in 0..10 {
        let table = TABLES[random.random_range(0..TABLES.len())];
        let (count, action) = (random.random_range(1..8), random.random_range(0..9));
        let command: &[&str] = match action {
            0 => {
                fill(&project, table, &random_rows(random, table, 3 * count));
                &["load", "--full"]
            }
            1 => &["compact"],
            2 => &["rollback"],
            _ => {
                change(&project, table, &random_rows(random, table, count));
                &["load"]
            }
        };
        let [optimized, plain] =
            ["O", "P"].map(|schema| project.silt(&[command, &[&format!("{schema}.{table}")]].concat()));
        assert!(optimized.code == plain.code && (plain.code == Some(0) || command == ["rollback"]), "{optimized:?}");
        if random.random_ratio(1, 4) {
            let files = project.files_under("warehouse/ddm");
            let victim = &files[random.random_range(0..files.len())];
            std::fs::write(victim, vec![0; victim.metadata().unwrap().len() as usize]).unwrap();
        }
        for (sql, _) in QUERIES.iter().skip(step % 2).step_by(2) {
            let [expected, from_disk, from_memory] =
                [(&on_disk, "P"), (&on_disk, "O"), (&in_memory, "O")].map(|(engine, schema)| {
                    let mut rows = ask(engine, &sql.replace('#', schema));
                    rows.sort();
                    rows
                });
            assert_eq!((&from_disk, &from_memory), (&expected, &expected), "seed {seed}, step {step}: {sql}");
            rows_seen += expected.len();
        }
    }
    assert!(rows_seen > 200, "seed {seed} compared only {rows_seen} rows");
}

#[test]
fn optimized_changes_no_answer_through_random_loads() {
    let seeds = std::env::var("SILT_TEST_SEEDS").map_or(2, |count| count.parse().unwrap());
    (1..=seeds).for_each(run);
}
