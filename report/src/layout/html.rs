//! One page that needs no other file, no network and no script.

use maud::{DOCTYPE, Markup, PreEscaped, html};

pub fn page(title: &str, body: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'";
                title { (title) }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body { h1 { (title) } (body) }
        }
    };
    page.into_string() + "\n"
}

pub fn titled(title: &str, body: Markup) -> Markup {
    html! { section { h2 { (title) } (body) } }
}

/// Side by side, where the window is wide enough.
pub fn columns(sections: &[Markup]) -> Markup {
    html! { div.columns { @for section in sections { (section) } } }
}
