//! The page of questions: its Python runs, and the tables agree with the report.

use std::fs;

use rankline_test_support::{Mpi, Run, Scratch, project_path, require};
use serde_json::{Value, json};

const TOTALS: &str = r#"
import json, pandas
def value(query): return duckdb.sql(query).fetchall()[0][0]
for table in "calls sites messages collectives transfers copies io samples counters steps waits".split():
    text, typed = pandas.read_csv(f"text/{table}.csv"), duckdb.sql(f"from 'tables/{table}.parquet'").df()
    assert list(text) == list(typed) and len(text) == len(typed), table
    assert all(text[name].sum() == typed[name].sum() for name in text if name.endswith("_ns")), table
# On a busy machine the five longest are all from the start-up.
ask("select distinct path from 'tables/calls.parquet' join 'tables/sites.parquet' using (site) where name = 'MPI_Allreduce'")
print(json.dumps({
    "steps": value("select count(*) from 'tables/steps.parquet'"),
    "late_sender": value("select sum(duration_ns) from 'tables/waits.parquet' where kind = 'late_sender'"),
    "log": value("select sum(bytes) from 'tables/io.parquet' where path like '%/log.lammps'"),
    "allreduces": value("select count(*) from 'tables/collectives.parquet' where operation = 'allreduce'"),
    "messages": value("select count(*) from 'tables/messages.parquet'"),
}))
"#;

#[test]
fn the_five_questions_get_answers_that_agree_with_the_report() {
    let (python, melt) = (project_path("target/venv/bin/python"), "/usr/share/lammps/examples/melt/in.melt");
    require!(&python, "lmp", melt, "mpirun.openmpi");
    let scratch = Scratch::default();
    Mpi::OpenMpi.record(&scratch, 2, "run").env("RANKLINE_SAMPLE", "1").args(["lmp", "-in", melt]).succeed();
    scratch.rankline(["convert", "run", "tables", "--to", "parquet"]).succeed();
    scratch.rankline(["convert", "run", "text", "--to", "csv"]).succeed();
    let page = fs::read_to_string(project_path("book/src/tables.md")).unwrap();
    let blocks: Vec<_> = page.split("```python\n").skip(1).map(|block| block.split("```").next().unwrap()).collect();
    assert_eq!(blocks.len(), 6);
    let printed = scratch.command(&python).args(["-c", &(blocks.concat() + TOTALS)]).succeed().stdout;
    assert!(!printed.contains("Empty DataFrame"), "{printed}");
    assert!(
        ["Input::execute_command", "Run::command", "PairLJCut::compute", "log.lammps"]
            .iter()
            .all(|name| printed.contains(name)),
        "{printed}"
    );

    let report = scratch.json("report", "run");
    let named = |list: &str, key: &str, name: &str| {
        report[list].as_array().unwrap().iter().find(|entry| entry[key].as_str().unwrap().ends_with(name)).unwrap()
    };
    let expected = json!({
        "steps": 250,
        "late_sender": report["waits"]["late_sender_ns"],
        "log": named("files", "path", "/log.lammps")["written_bytes"],
        "allreduces": named("regions", "name", "MPI_Allreduce")["calls"],
        "messages": scratch.json("info", "run")["messages"]["matched"],
    });
    assert_eq!(serde_json::from_str::<Value>(printed.lines().last().unwrap()).unwrap(), expected);
    assert_eq!(expected["log"], fs::metadata(scratch.path("log.lammps")).unwrap().len());
}
