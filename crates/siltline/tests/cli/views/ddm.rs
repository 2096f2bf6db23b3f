//! DDM files: used, renewed, removed, and never believed when they are wrong.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use super::{change, engine, loaded, plan, table};
use crate::support::{Project, python};

const TOTALS: &str = "SELECT p.name, sum(c.net) FROM p JOIN c ON p.id = c.parent GROUP BY 1 ORDER BY 1";

fn schema(optimized: bool, net: &str) -> String {
    let child = format!(
        "key = [\"id\"]\noptimized = {optimized}\nformulas = {{ net = \"{net}\" }}\nload_filter = \"amount > 0\"\n\
         joins = [{{ parent = \"S.p\", on = {{ parent = \"id\" }} }}]"
    );
    table("c", &child) + &table("p", &format!("key = [\"id\"]\noptimized = {optimized}"))
}

fn family() -> Project {
    let files = [("c", "id,parent,amount\n1,1,10\n2,1,20\n3,2,30\n4,2,0\n5,9,50\n"), ("p", "id,name\n1,one\n2,two\n")];
    loaded(&schema(true, "amount - 1"), &files)
}

fn ddm(project: &Project) -> BTreeSet<PathBuf> {
    project.files_under("warehouse/ddm").into_iter().collect()
}

#[track_caller]
fn assert_uses_ddm(project: &Project) {
    let plan = plan(&engine(project), TOTALS);
    for words in ["JoinDdmExec", "join DDM (parent → S.p)", "snapshot DDM (formula net)", "snapshot DDM (load filter)"]
    {
        assert!(plan.contains(words), "no `{words}` in\n{plan}");
    }
}

#[test]
fn queries_use_ddm_which_is_plain_arrow() {
    let project = family();
    assert_uses_ddm(&project);
    assert_eq!(project.rows(TOTALS), ["one,28", "two,29"]);
    let script = "import glob, sys, pyarrow\n\
                  print(sorted(pyarrow.ipc.open_stream(p).schema.names[0] for p in glob.glob(sys.argv[1] + '/*')))";
    let columns = python(script, &[project.path("warehouse/ddm/schemas/S/c").to_str().unwrap()]);
    assert_eq!(columns.trim(), "['formula net', 'key id', 'load filter']");
    assert_eq!(project.files_under("warehouse/ddm/joins/S/c").len(), 1);
}

#[test]
fn an_increment_adds_its_own_files_and_a_changed_parent_only_renews_links() {
    let project = family();
    let first = ddm(&project);
    project.silt(&["load"]).ok();
    assert_eq!(ddm(&project), first);

    change(&project, "c", "id,parent,amount\n2,2,200\n");
    project.load("S.c");
    let second = ddm(&project);
    assert!(second.is_superset(&first));
    assert_eq!(second.len(), first.len() + 4);

    change(&project, "p", "id,name\n9,nine\n1,uno\n");
    project.load("S.p");
    let is_link = |path: &&PathBuf| path.starts_with(project.path("warehouse/ddm/joins"));
    assert_eq!(
        second.difference(&ddm(&project)).collect::<Vec<_>>(),
        second.iter().filter(is_link).collect::<Vec<_>>()
    );
    assert_uses_ddm(&project);
    assert_eq!(project.rows(TOTALS), ["nine,49", "two,228", "uno,9"]);
}

#[test]
fn damaged_or_missing_ddm_is_not_believed_and_is_rebuilt() {
    let project = family();
    let sound: Vec<_> = ddm(&project).into_iter().map(|path| (fs::read(&path).unwrap(), path)).collect();
    let damages: [&dyn Fn(usize); 4] = [
        &|at| fs::remove_file(&sound[at].1).unwrap(),
        &|at| fs::write(&sound[at].1, &sound[at].0[..100]).unwrap(),
        &|at| fs::write(&sound[at].1, &sound[(at + 1) % sound.len()].0).unwrap(),
        // The values lie at the end, so this file is still well-formed.
        &|at| {
            let mut content = sound[at].0.clone();
            let values = content.len() - 72;
            content[values] ^= 1;
            fs::write(&sound[at].1, content).unwrap();
        },
    ];
    for damage in damages {
        for is_queried in [true, false] {
            (0..sound.len()).for_each(damage);
            if is_queried {
                assert_eq!(project.rows(TOTALS), ["one,28", "two,29"]);
                project.silt(&["load"]).ok();
                assert_uses_ddm(&project);
            }
            project.silt(&["load", "--staging"]).ok();
            assert!(sound.iter().all(|(content, path)| fs::read(path).unwrap() == *content));
            assert_eq!(ddm(&project).len(), sound.len());
        }
    }
}

#[test]
fn ddm_of_an_earlier_definition_or_commit_is_not_used() {
    let project = family();
    project.write("schemas/S.toml", schema(true, "amount - 2"));
    assert_eq!(project.rows(TOTALS), ["one,26", "two,28"]);

    let old: Vec<_> = ddm(&project).into_iter().map(|path| (fs::read(&path).unwrap(), path)).collect();
    change(&project, "p", "id,name\n1,uno\n");
    project.silt(&["load"]).ok();
    ddm(&project).iter().for_each(|path| fs::remove_file(path).unwrap());
    old.iter().for_each(|(content, path)| fs::write(path, content).unwrap());
    assert_eq!(project.rows(TOTALS), ["two,28", "uno,26"]);
}

#[test]
fn a_staging_load_needs_no_source_and_removes_ddm_that_is_no_longer_wanted() {
    let project = family();
    fs::remove_dir_all(project.path("data")).unwrap();
    fs::remove_dir_all(project.path("warehouse/ddm")).unwrap();
    let report = project.silt(&["--json", "load", "--staging"]).ok().object("S.c");
    assert_eq!((&report["load"], &report["commit"]), (&"staging".into(), &0.into()));
    assert_uses_ddm(&project);

    project.write("schemas/S.toml", schema(false, "amount - 1"));
    project.silt(&["load", "--staging"]).ok();
    assert_eq!(ddm(&project), BTreeSet::new());
    assert_eq!(project.rows(TOTALS), ["one,28", "two,29"]);
}
