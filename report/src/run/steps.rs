//! The program's time steps, and the slow ones among them.

use rankline_analysis::units::{Count, counted};
use rankline_analysis::{Difference, SlowStep, TimeSteps, states};
use rankline_picture::words::row_name;

use super::Report;
use super::sections::Lengths;
use crate::contract::report as contract;
use crate::layout::section::Section;
use crate::wording::code;

impl Report<'_> {
    fn step_mark(&self, steps: &TimeSteps) -> String {
        let tables = self.trace.tables();
        match steps.site.and_then(|site| tables.spots_on_path(site).next()) {
            Some(spot) => format!("a loop in {}", code::function_and_line(tables, spot)),
            None => format!("the visits of {}", self.region_name(steps.region)),
        }
    }

    fn reason(&self, Difference { row, region, more, spot }: Difference) -> String {
        let activity = match spot {
            Some(spot) => format!("in {}", code::function_and_line(self.trace.tables(), spot)),
            None if region == states::APPLICATION => "computing".into(),
            None => format!("in {}", self.region_name(region)),
        };
        format!("{} spends {more} more {activity}", row_name(self.trace, row))
    }

    pub(super) fn steps_json(&self) -> Option<contract::Steps> {
        let (steps, slow) = (self.diagnosis.detailed().steps.as_ref()?, &self.diagnosis.detailed().slow_steps);
        let entry = |&SlowStep { number, range, difference }| contract::SlowStep {
            step: number,
            from_ns: range.start.0,
            to_ns: range.end.0,
            reason: difference.map(|difference| self.reason(difference)),
        };
        Some(contract::Steps {
            count: steps.count,
            median_ns: steps.usual.duration().0,
            marked_by: self.step_mark(steps),
            slowest: slow.iter().map(entry).collect(),
        })
    }

    pub(super) fn steps(&self, lengths: Lengths) -> Section {
        let Some(steps) = &self.diagnosis.detailed().steps else { return Section::new("") };
        let row = |&SlowStep { number, range, difference }| {
            let reason = difference.map_or("It is slower all over".into(), |difference| self.reason(difference));
            vec![Count(number).to_string(), range.start.to_string(), range.duration().to_string(), reason]
        };
        let (count, usual, mark) = (counted(steps.count, "step"), steps.usual.duration(), self.step_mark(steps));
        Section::new("Time steps")
            .text([format!("{count} of usually {usual}, found from {mark}. One with no call is part of the next.")])
            .table(
                ["Slow step", "At", "Takes", "<Against a usual step"],
                self.diagnosis.detailed().slow_steps.iter().take(lengths.others / 2).map(row),
            )
    }
}
