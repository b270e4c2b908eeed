//! What a test can do in any browser.

use serde_json::{Value, json};

pub trait Tab {
    /// The value of a JavaScript expression, once the page has drawn what is pending.
    fn eval(&mut self, expression: &str) -> Value;

    /// Presses a key, named as in the DOM.
    fn press(&mut self, key: &str);

    fn wait_until_drawn(&mut self) {
        while self.eval("document.getElementById('summary')?.textContent.includes('event')") != true
        {
        }
    }

    /// The text of each visible element that `selector` matches.
    fn texts(&mut self, selector: &str) -> Vec<String> {
        let texts = self.eval(&format!(
            "[...document.querySelectorAll({})].filter(e => e.checkVisibility()).map(e => e.textContent)",
            json!(selector)
        ));
        serde_json::from_value(texts).unwrap()
    }

    /// Those texts, with spaces between them.
    fn text(&mut self, selector: &str) -> String {
        self.texts(selector).join(" ")
    }

    fn sentence(&mut self) -> String {
        self.text("#sentence")
    }

    /// The goroutines in one cell of the table, whose row 0 is the global queue and row 1 is P0.
    fn cell(&mut self, row: usize, column: &str) -> Vec<String> {
        self.texts(&format!("#rows tr:nth-child({}) .{column} .chip", row + 1))
    }
}
