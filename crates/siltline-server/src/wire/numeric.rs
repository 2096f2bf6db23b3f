//! PostgreSQL's binary form of `numeric`: a count of groups, the weight of the first, a sign, a
//! scale, and then the groups, each of four decimal digits.

use bytes::{Buf, BufMut, BytesMut};

const NEGATIVE: u16 = 0x4000;

/// Writes a plain decimal such as `-12.50`.
pub(super) fn encode(text: &str, out: &mut BytesMut) {
    let unsigned = text.trim_start_matches('-');
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let (whole_width, fraction_width) = (whole.len().next_multiple_of(4), fraction.len().next_multiple_of(4));
    let digits = format!("{whole:0>whole_width$}{fraction:0<fraction_width$}");
    let group_of = |four: &[u8]| four.iter().fold(0, |group, digit| group * 10 + u16::from(digit & 0xf));
    let groups: Vec<u16> = digits.as_bytes().chunks(4).map(group_of).collect();
    let first = groups.iter().position(|group| *group != 0).unwrap_or(0);
    let end = groups.iter().rposition(|group| *group != 0).map_or(0, |last| last + 1);
    out.put_u16((end - first) as u16);
    out.put_i16((whole_width / 4) as i16 - 1 - first as i16);
    out.put_u16(if text.starts_with('-') { NEGATIVE } else { 0 });
    out.put_u16(fraction.len() as u16);
    groups[first..end].iter().for_each(|group| out.put_u16(*group));
}

/// Gives the number as plain text; nothing if it is malformed, infinite or not a number.
pub(super) fn decode(mut bytes: &[u8]) -> Option<String> {
    let (count, weight) = (bytes.try_get_u16().ok()?, i32::from(bytes.try_get_i16().ok()?));
    let (sign, scale) = (bytes.try_get_u16().ok()?, bytes.try_get_u16().ok()?);
    let groups = (0..count).map(|_| bytes.try_get_u16().ok().filter(|group| *group < 10_000));
    let groups: Vec<u16> = groups.collect::<Option<_>>()?;
    let digits_at = |power: i32| {
        let group = usize::try_from(weight - power).ok().and_then(|index| groups.get(index));
        format!("{:04}", group.unwrap_or(&0))
    };
    let whole: String = (0..=weight).rev().map(digits_at).collect();
    let fraction: String = (1..=i32::from(scale.div_ceil(4))).map(|power| digits_at(-power)).collect();
    let sign = match sign {
        0 => "",
        NEGATIVE => "-",
        _ => return None,
    };
    let point = if scale == 0 { "" } else { "." };
    Some(format!("{sign}{:0>1}{point}{}", whole.trim_start_matches('0'), &fraction[..usize::from(scale)]))
}
