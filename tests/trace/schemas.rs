//! The schemas of a release describe what the commands print.

use std::fs;

use rankline_test_support::{Run, Scratch, project_path, require};

const VALIDATE: &str = "import json, sys, jsonschema
validator = jsonschema.Draft202012Validator(json.load(open(sys.argv[1])))
values = [json.loads(line) for line in open('values')]
for value in values: validator.validate(value)
print(len(values), validator.is_valid({}))";

#[test]
fn every_json_output_fits_its_schema_and_an_empty_object_does_not() {
    let python = project_path("target/venv/bin/python");
    require!(&python);
    let scratch = Scratch::default();
    scratch.rankline(["release-files", "share"]).succeed();
    let traces = ["halo", "format-1"].map(|name| project_path(&format!("sample-traces/{name}.rankline")));
    let of_each = |command| traces.iter().map(|trace| scratch.json(command, trace)).collect();
    let comparison = scratch.rankline(["compare", "--json"]).args(&traces).succeed().json();
    let outputs = [
        ("info", of_each("info")),
        ("report", of_each("report")),
        ("compare", vec![comparison]),
        ("dump", scratch.dump(&traces[1])),
    ];
    for (command, values) in outputs {
        fs::write(scratch.path("values"), values.iter().map(|value| format!("{value}\n")).collect::<String>()).unwrap();
        let schema = format!("share/rankline/schemas/{command}.schema.json");
        let verdict = scratch.command(&python).args(["-c", VALIDATE, &schema]).succeed().stdout;
        assert_eq!(verdict, format!("{} False\n", values.len()), "{command}");
    }
}
