//! The count, the time left and the best so far: a bar on a terminal, and a line now and then in a log.

use crate::{output, units};
use anyhow::Result;
use indicatif::{HumanDuration, ProgressBar, ProgressFinish, ProgressStyle};
use std::time::{Duration, Instant};

const LOG_INTERVAL: Duration = Duration::from_secs(3);

pub struct Progress {
    bar: ProgressBar,
    last_line: Instant,
    /// Of the budget.
    end: Option<Instant>,
}

impl Progress {
    pub fn new(most_evaluations: Option<usize>, end: Option<Instant>) -> Result<Self> {
        let (bar, template) = match most_evaluations {
            Some(count) => (
                ProgressBar::new(count as u64),
                "{elapsed} {bar:20} {pos}/{len} {prefix}{wide_msg}",
            ),
            None => (ProgressBar::no_length(), "{elapsed} {pos} {prefix}{wide_msg}"),
        };
        let bar = bar
            .with_style(ProgressStyle::with_template(template)?)
            .with_finish(ProgressFinish::AndClear);
        bar.set_message("none has a time yet");
        Ok(Self { bar, last_line: Instant::now(), end })
    }

    pub fn set_best(&self, micros: f64, configuration: &str) {
        self.bar.set_message(format!("best so far {}: {configuration}", units::micros(micros)));
    }

    pub fn advance(&self) {
        self.bar.inc(1);
        let (done, all) = (self.bar.position(), self.bar.length().unwrap_or(0));
        let mut left = self.bar.elapsed().mul_f64(all.saturating_sub(done) as f64 / done as f64);
        if let Some(end) = self.end {
            let of_budget = end.saturating_duration_since(Instant::now());
            left = if all == 0 { of_budget } else { left.min(of_budget) };
        }
        let is_worth_saying = left >= LOG_INTERVAL;
        self.bar.set_prefix(if is_worth_saying {
            format!("about {} left; ", HumanDuration(left))
        } else {
            String::new()
        });
    }

    /// Call it often, also while nothing ends, as a first compilation can take a minute.
    pub fn log_now_and_then(&mut self) {
        self.bar.tick();
        if self.bar.is_hidden() && self.last_line.elapsed() >= LOG_INTERVAL {
            self.last_line = Instant::now();
            output::note(&format!(
                "{} evaluated; {}{}",
                self.bar.position(),
                self.bar.prefix(),
                self.bar.message()
            ));
        }
    }
}
