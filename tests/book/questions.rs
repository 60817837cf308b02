//! The page of questions: its Python runs, and the tables agree with the report.

use std::fs;

use rankline_test_support::{Mpi, Run, Scratch, project_path, require};
use serde_json::{Value, json};

/// Which five lines lead an answer is chance, so each is also kept whole.
const KEEP_ANSWERS: &str = r#"
show, answers = ask, []
def ask(question):
    show(question)
    answers.append(duckdb.sql(question.replace("limit 5", "")).df())
"#;

const TOTALS: &str = r#"
import json, pandas
def value(query): return duckdb.sql(query).fetchall()[0][0]
for table in "calls sites messages collectives transfers copies io samples counters steps waits".split():
    text, typed = pandas.read_csv(f"text/{table}.csv"), duckdb.sql(f"from 'tables/{table}.parquet'").df()
    assert list(text) == list(typed) and len(text) == len(typed), table
    assert all(text[name].sum() == typed[name].sum() for name in text if name.endswith("_ns")), table
waits, callers, steps, uneven, files = answers
assert callers.path.str.contains("Input::execute_command.*Run::command").any(), callers
assert len(steps) == 250, steps
work = pandas.read_csv("text/samples.csv").query("region.isna() and not blocked")
by_rank = work.pivot_table("duration_ns", "function", "rank", "sum", fill_value=0) / 1e6
uneven = uneven.dropna().set_index("function").sort_index()
assert list(uneven.least) == list(by_rank.min(axis=1)) and list(uneven.most) == list(by_rank.max(axis=1)), uneven
assert "PairLJCut::compute" in uneven.most.idxmax(), uneven
assert files.path.str.endswith("/log.lammps").any(), files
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
    let script = [blocks[0], KEEP_ANSWERS, &blocks[1..].concat(), TOTALS].concat();
    let printed = scratch.command(&python).args(["-c", &script]).succeed().stdout;
    assert!(!printed.contains("Empty DataFrame"), "{printed}");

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
