//! What the pages refer to exists, and what exists is referred to.

use std::fs;

use rankline_test_support::{Run, Scratch, project_path};

use crate::{code_lines, is_synopsis, pages};

fn long_options(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-').filter(|word| word.starts_with("--") && word.len() > 2)
}

fn help(subcommand: &str) -> String {
    Scratch::default().rankline([subcommand, "--help"]).succeed().stdout
}

#[test]
fn every_subcommand_and_option_is_in_the_book() {
    let book: String = pages().into_iter().map(|(_, page)| page).collect();
    let reference = fs::read_to_string(project_path("book/src/reference.md")).unwrap();
    let overview = Scratch::default().rankline(["--help"]).succeed().stdout;
    let listed = overview.lines().skip_while(|line| *line != "Commands:").skip(1);
    let subcommands = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let subcommands: Vec<_> = subcommands.filter(|name| !name.is_empty()).take_while(|name| *name != "help").collect();
    assert!(subcommands.contains(&"doctor"), "{overview}");
    for subcommand in subcommands {
        assert!(reference.contains(&format!("    rankline {subcommand} ")), "{subcommand}");
        for option in long_options(&help(subcommand)) {
            assert!(long_options(&book).any(|named| named == option), "{subcommand} {option} is not in the book");
        }
    }
}

#[test]
fn a_synopsis_has_only_real_options() {
    for (path, page) in pages() {
        for synopsis in code_lines(&page).filter(|line| line.starts_with("rankline ") && is_synopsis(line)) {
            let help = help(synopsis.split(' ').nth(1).unwrap());
            let unknown = long_options(synopsis).find(|option| long_options(&help).all(|real| real != *option));
            assert_eq!(unknown, None, "{}: {synopsis}", path.display());
        }
    }
}

#[test]
fn links_lead_to_files_and_headings_and_every_page_is_listed() {
    let summary = fs::read_to_string(project_path("book/src/SUMMARY.md")).unwrap();
    let anchor = |heading: &str| {
        heading.trim().to_lowercase().replace(' ', "-").replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    for (path, page) in pages() {
        let name = path.file_name().unwrap().to_str().unwrap();
        assert!(["README.md", "SUMMARY.md"].contains(&name) || summary.contains(&format!("({name})")), "{name}");
        let links = page.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.starts_with("http")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let text = String::from_utf8_lossy(&fs::read(&target).unwrap_or_default()).into_owned();
            let mut headings = text.lines().filter(|line| line.starts_with('#')).map(|line| line.trim_matches('#'));
            let leads_there = target.exists() && (heading.is_empty() || headings.any(|found| anchor(found) == heading));
            assert!(leads_there, "{name} links to {link}");
        }
    }
}
