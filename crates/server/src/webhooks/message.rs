//! A delivery's body, and its signature as the Standard Webhooks specification has it.

use aws_lc_rs::hmac;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::json;

use super::{Format, SECRET_PREFIX};
use crate::events::Event;

pub fn body(event: &Event, format: Format, console: &str) -> String {
    let url = format!("{console}{}", event.path);
    match format {
        Format::Json => {
            let mut body = json!(event);
            body["url"] = url.into();
            body.to_string()
        }
        Format::Slack => {
            // Plain text cannot mention anyone or hide a link.
            let plain = |text: &str| json!({ "type": "plain_text", "text": text, "emoji": false });
            let link = json!({ "type": "mrkdwn", "text": format!("<{}|Open in purlin>", escaped(&url)) });
            let blocks = [
                json!({ "type": "section", "text": plain(&event.summary) }),
                json!({ "type": "context", "elements": [plain(&format!("by {}", event.actor)), link] }),
            ];
            json!({ "text": escaped(&event.summary), "blocks": blocks }).to_string()
        }
    }
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

pub fn signature(secret: &str, id: &str, timestamp: i64, body: &str) -> String {
    let key = BASE64_STANDARD.decode(secret.trim_start_matches(SECRET_PREFIX)).unwrap_or_default();
    let tag =
        hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), format!("{id}.{timestamp}.{body}").as_bytes());
    format!("v1,{}", BASE64_STANDARD.encode(tag))
}
