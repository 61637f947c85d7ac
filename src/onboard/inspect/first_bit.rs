//! Infers from a sample of calendars whether their first day is bit 0 or bit 1.

use crate::compute::set_bits;
use crate::model::{Day, Span, counted};

/// If this many users have bit 1 set and none has bit 0, it is no coincidence, and days are probably counted from 1.
const ENOUGH_ON_BIT_1: usize = 10;

/// For each bit that is evidence, how many calendars have it set.
#[derive(Debug, Clone, Copy, Default)]
pub struct FirstBitEvidence {
    calendars: usize,
    bit_0: usize,
    bit_1: usize,
    /// The bit whose number is the period's length. It is the last day when counting from 1, and is past the end when
    /// counting from 0.
    bit_past_end: usize,
    /// The bit that is today when counting from 1, and tomorrow when counting from 0.
    bit_of_tomorrow: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FirstBit {
    /// Only this value is possible, since under the other some set bits would fall outside the period.
    Proved(u8),
    /// Bit 0 is never set. Either bit 1 often is, or a bit is set that would be tomorrow when counting from 0.
    LikelyOne,
    /// Under either value, some set bits fall outside the period.
    Mixed,
    Open,
}

impl FirstBitEvidence {
    /// Adds one calendar's evidence. `calendar` starts at its first byte, and `period` is the days that it holds.
    pub fn add(&mut self, calendar: &[u8], period: Span, today: Day) {
        self.calendars += 1;
        for bit in set_bits(calendar) {
            self.bit_0 += usize::from(bit == 0);
            self.bit_1 += usize::from(bit == 1);
            self.bit_past_end += usize::from(bit == period.len() as u64);
            self.bit_of_tomorrow += usize::from(period.contains(today) && bit == (today - period.first + 1) as u64);
        }
    }

    pub fn verdict(&self) -> FirstBit {
        match (self.bit_0, self.bit_past_end) {
            (1.., 1..) => FirstBit::Mixed,
            (1.., 0) => FirstBit::Proved(0),
            (0, 1..) => FirstBit::Proved(1),
            (0, 0) if self.bit_1 >= ENOUGH_ON_BIT_1 || self.bit_of_tomorrow > 0 => FirstBit::LikelyOne,
            (0, 0) => FirstBit::Open,
        }
    }

    pub fn best_guess(&self) -> u8 {
        match self.verdict() {
            FirstBit::Proved(bit) => bit,
            FirstBit::LikelyOne => 1,
            FirstBit::Mixed => u8::from(self.bit_past_end > self.bit_0),
            FirstBit::Open => u8::from(self.bit_1 > 0),
        }
    }

    /// The facts behind the verdict, as a sentence without its full stop.
    pub fn facts(&self) -> String {
        let Self { bit_0, bit_1, bit_past_end, bit_of_tomorrow, .. } = self;
        let from_0 = format!("{bit_0} with bit 0 set, which is a day only when counting from 0");
        let from_1 = format!("{bit_past_end} with a last bit that is a day only when counting from 1");
        let seen = match self.verdict() {
            FirstBit::Proved(0) => from_0,
            FirstBit::Proved(_) => from_1,
            FirstBit::Mixed => format!("{from_0}, and {from_1}"),
            FirstBit::LikelyOne if *bit_1 < ENOUGH_ON_BIT_1 => format!(
                "{bit_of_tomorrow} with a bit that would be tomorrow when counting from 0, unless the writer's time \
                 zone is ahead of the job's"
            ),
            FirstBit::LikelyOne | FirstBit::Open => format!("none with bit 0 set and {bit_1} with bit 1"),
        };
        format!("A sample of {} has {seen}", counted(self.calendars, "calendar"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::set_bit;

    #[test]
    fn only_a_bit_that_would_be_no_day_is_proof() {
        let verdict = |bits: &[usize]| {
            let mut evidence = FirstBitEvidence::default();
            for &bit in bits {
                let mut calendar = Vec::new();
                set_bit(&mut calendar, bit);
                evidence.add(&calendar, Span::new(Day::MIN, Day::MIN + 30), Day::MIN + 19);
            }
            (evidence.verdict(), evidence.best_guess())
        };
        assert_eq!(verdict(&[0, 1, 30]), (FirstBit::Proved(0), 0));
        assert_eq!(verdict(&[31]), (FirstBit::Proved(1), 1));
        assert_eq!(verdict(&[1; 10]), (FirstBit::LikelyOne, 1));
        assert_eq!(verdict(&[20]), (FirstBit::LikelyOne, 1));
        assert_eq!(verdict(&[0, 31, 31]), (FirstBit::Mixed, 1));
        assert_eq!(verdict(&[5, 30]), (FirstBit::Open, 0));
    }
}
