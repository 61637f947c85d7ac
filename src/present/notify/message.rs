//! One message, in the form that each service takes. Names in it come from users' data, and must stay text.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::ask::changes::{Change, Row};
use crate::model::{Day, Job, Service};
use crate::present::changes::{moved, printable, sentences, short, standing};

/// In UTF-16 units. Slack takes 3,000 in a section, and Discord 2,000 in all.
const LONGEST_PARAGRAPH: usize = 800;
const LONGEST_TITLE: usize = 250;
const DISCORD_LIMIT: usize = 2000;
/// With this many, a card is within the 28 KB of Teams.
const MOST_CHANGES: usize = 5;

pub struct Message<'a> {
    pub job: &'a Job,
    pub day: Day,
    pub failure: Option<String>,
    pub changes: Vec<Change>,
    pub notes: Vec<String>,
    pub digest: Vec<Row>,
}

impl<'a> Message<'a> {
    pub fn about(job: &'a Job, day: Day) -> Self {
        Self { job, day, failure: None, changes: Vec::new(), notes: Vec::new(), digest: Vec::new() }
    }

    /// All that a locked phone shows.
    fn title(&self) -> String {
        let news = match (self.changes.first(), &self.failure) {
            (Some(Change { row, causes, .. }), _) => {
                let cause = causes.first().map(|cause| format!(" ({})", cause.set)).unwrap_or_default();
                format!("{} on {}{cause}", moved(row), short(row.day))
            }
            (None, Some(_)) => format!("the run for {} needs attention", short(self.day)),
            (None, None) => format!("figures for {}", short(self.day)),
        };
        printable(&format!("{}: {news}", self.job.name))
    }

    fn paragraphs(&self) -> Vec<String> {
        let mut paragraphs = Vec::from_iter(self.failure.as_deref().map(printable));
        paragraphs.extend(self.changes.iter().take(MOST_CHANGES).map(|change| sentences(change, short).join("\n")));
        if self.changes.len() > MOST_CHANGES {
            paragraphs.push(format!("`bitcohort changes` lists {} more.", self.changes.len() - MOST_CHANGES));
        }
        paragraphs.push(self.notes.join("\n"));
        paragraphs.push(self.digest.iter().map(|row| printable(&standing(row))).join("\n"));
        paragraphs.retain(|paragraph| !paragraph.is_empty());
        paragraphs
    }

    pub fn body(&self, service: Service, link: Option<&str>) -> Value {
        let (title, paragraphs) = (self.title(), self.paragraphs());
        match service {
            Service::Slack => slack(&title, &paragraphs, link),
            Service::Discord => discord(&title, &paragraphs, link),
            Service::Teams => teams(&title, &paragraphs, link),
            Service::Json => json!({
                "job": self.job.name, "day": self.day, "title": title, "text": paragraphs.join("\n\n"), "link": link,
                "failure": self.failure, "changes": self.changes, "digest": self.digest,
            }),
        }
    }
}

/// `text` with each character as `escape` writes it, cut between two of them to at most `most` UTF-16 units.
fn fitted(text: &str, most: usize, escape: fn(char) -> String) -> String {
    let (mut fitted, mut units) = (String::new(), 0);
    for piece in text.chars().map(escape) {
        units += piece.encode_utf16().count();
        if units >= most {
            return fitted + "…";
        }
        fitted += &piece;
    }
    fitted
}

fn slack(title: &str, paragraphs: &[String], link: Option<&str>) -> Value {
    let escape = |c| match c {
        '&' => "&amp;".into(),
        '<' => "&lt;".into(),
        '>' => "&gt;".into(),
        c => String::from(c),
    };
    let plain = |text: &str| {
        let text = fitted(text, LONGEST_PARAGRAPH, escape);
        json!({"type": "section", "text": {"type": "plain_text", "text": text, "emoji": false}})
    };
    let link = link.map(|link| {
        let text = format!("<{}|Open the dashboard>", link.replace('&', "&amp;"));
        json!({"type": "section", "text": {"type": "mrkdwn", "text": text, "verbatim": true}})
    });
    let blocks: Vec<_> =
        [title].into_iter().chain(paragraphs.iter().map(String::as_str)).map(plain).chain(link).collect();
    json!({"text": fitted(title, LONGEST_TITLE, escape), "mrkdwn": false, "blocks": blocks})
}

fn discord(title: &str, paragraphs: &[String], link: Option<&str>) -> Value {
    // An escaped slash keeps a name from becoming a link.
    let escape = |c: char| if "\\*_~`|[]<>#@/".contains(c) { format!("\\{c}") } else { c.into() };
    let (title, link) =
        (fitted(title, LONGEST_TITLE, escape), link.map(|link| format!("\n\n<{link}>")).unwrap_or_default());
    let room = DISCORD_LIMIT - format!("**{title}**\n{link}").encode_utf16().count();
    let content = format!("**{title}**\n{}{link}", fitted(&paragraphs.join("\n\n"), room, escape));
    json!({"content": content, "allowed_mentions": {"parse": []}})
}

fn teams(title: &str, paragraphs: &[String], link: Option<&str>) -> Value {
    // A TextRun, unlike a TextBlock, is not read as Markdown.
    let block = |text: &str, weight: &str, spacing: &str| {
        let run = json!({"type": "TextRun", "text": text, "weight": weight});
        json!({"type": "RichTextBlock", "spacing": spacing, "inlines": [run]})
    };
    let mut body = vec![block(&fitted(title, LONGEST_TITLE, String::from), "Bolder", "None")];
    for paragraph in paragraphs {
        let lines = fitted(paragraph, LONGEST_PARAGRAPH, String::from);
        body.extend(
            lines.lines().enumerate().map(|(at, line)| block(line, "Default", if at == 0 { "Medium" } else { "None" })),
        );
    }
    let actions =
        Vec::from_iter(link.map(|url| json!({"type": "Action.OpenUrl", "title": "Open the dashboard", "url": url})));
    let card = json!({"type": "AdaptiveCard", "version": "1.4", "body": body, "actions": actions});
    json!({"type": "message", "attachments": [{"contentType": "application/vnd.microsoft.card.adaptive", "content": card}]})
}

#[cfg(test)]
mod tests {
    use super::*;

    const NAME: &str = "<!channel> @everyone [a](https://b.example) *&*";

    #[test]
    fn names_stay_text() {
        let (paragraphs, link) = ([NAME.to_owned()], Some("https://stats.example/?a=1&b=2"));
        let slack = slack(NAME, &paragraphs, link);
        let escaped = "&lt;!channel&gt; @everyone [a](https://b.example) *&amp;*";
        assert_eq!(slack["text"], escaped);
        assert_eq!(slack["blocks"][1]["text"], json!({"type": "plain_text", "text": escaped, "emoji": false}));
        assert_eq!(slack["blocks"][2]["text"]["text"], "<https://stats.example/?a=1&amp;b=2|Open the dashboard>");

        let content = "**t**\n\\<!channel\\> \\@everyone \\[a\\](https:\\/\\/b.example) \\*&\\*";
        assert_eq!(discord("t", &paragraphs, None), json!({"content": content, "allowed_mentions": {"parse": []}}));

        let card = &teams("t", &paragraphs, link)["attachments"][0]["content"];
        assert_eq!(card["body"][1]["inlines"][0], json!({"type": "TextRun", "text": NAME, "weight": "Default"}));
        assert_eq!(card["actions"][0]["url"].as_str(), link);
    }

    #[test]
    fn the_longest_message_fits_each_service_and_keeps_its_link() {
        let link = format!("https://{}", "a".repeat(492));
        for piece in ["&", "*", "😀", "語", "\""] {
            let text = format!("{}\n", piece.repeat(100)).repeat(200);
            let paragraphs = vec![text.clone(); MOST_CHANGES + 3];
            let slack = slack(&text, &paragraphs, Some(&link));
            let length = |text: &Value| text.as_str().unwrap().encode_utf16().count();
            assert!(slack["blocks"].as_array().unwrap().iter().all(|block| length(&block["text"]["text"]) <= 3000));
            let content = &discord(&text, &paragraphs, Some(&link))["content"];
            assert!(length(content) <= 2000 && content.as_str().unwrap().contains(&link));
            assert!(teams(&text, &paragraphs, Some(&link)).to_string().len() <= 28_000, "{piece}");
        }
    }
}
