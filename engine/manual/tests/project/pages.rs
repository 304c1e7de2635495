//! The pages are all listed, compiled and rightly linked.

use crate::{files, read, root};

#[test]
fn the_readme_lists_every_page_and_the_doctests_every_one_with_code() {
    let (readme, doctests) = (read("README.md"), read("engine/manual/src/lib.rs"));
    let pages = files(root().join("docs"), "md");
    assert!(!pages.is_empty());
    for page in pages {
        let name = format!("docs/{}", page.file_name().unwrap().display());
        assert!(readme.contains(&format!("]({name})")), "the README does not link {name}");
        assert!(!read(page).contains("```rust") || doctests.contains(&name), "{name} is not run");
    }
}

fn anchor(heading: &str) -> String {
    let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
    words.replace(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter), "")
}

#[test]
fn every_link_leads_to_a_file_or_a_heading() {
    for page in files(root().join("docs"), "md").into_iter().chain([root().join("README.md")]) {
        let prose: String = read(&page).split("```").step_by(2).collect();
        let links = prose.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let is_wanted = |line: &str| line.starts_with('#') && anchor(line) == wanted;
            let is_there =
                target.exists() && (wanted.is_empty() || read(&target).lines().any(is_wanted));
            assert!(is_there, "{}: nothing is at {link}", page.display());
        }
    }
}
