//! Quantities as people read them.

/// Three significant digits, or all digits of a larger whole number.
pub fn significant(value: f64) -> String {
    let decimals = match value.abs() {
        size if size >= 99.95 || size == 0.0 => 0,
        size if size >= 9.995 => 1,
        size if size >= 0.9995 => 2,
        size => (2.0 - size.log10().floor()).min(9.0) as usize,
    };
    format!("{value:.decimals$}")
}

fn scaled(mut value: f64, step: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value.abs() >= 999.5 && unit + 1 < units.len() {
        value /= step;
        unit += 1;
    }
    format!("{}{}", significant(value), units[unit])
}

pub fn duration(ns: f64) -> String {
    scaled(ns, 1000.0, &[" ns", " µs", " ms", " s"])
}

pub fn bytes(bytes: f64) -> String {
    if bytes.abs() < 999.5 {
        return format!("{bytes:.0} B");
    }
    scaled(bytes / 1024.0, 1024.0, &[" KiB", " MiB", " GiB", " TiB"])
}

pub fn amount(value: f64) -> String {
    scaled(value, 1000.0, &["", "k", "M", "G", "T"])
}

/// A count in full, with at most two decimals.
pub fn exact(value: f64) -> String {
    ((value * 100.0).round() / 100.0).to_string()
}

pub fn whole(value: f64) -> String {
    if value < 1e4 { format!("{value:.0}") } else { amount(value) }
}

pub fn byte_rate(per_second: f64) -> String {
    scaled(per_second, 1000.0, &[" B/s", " kB/s", " MB/s", " GB/s", " TB/s"])
}

/// Reads `512`, `64KiB`, `1.5 GB` and the like.
pub fn parse_bytes(text: &str) -> Result<u64, String> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let scale = match unit.trim().to_lowercase().as_str() {
        "" | "b" => 1.0,
        "kb" => 1e3,
        "mb" => 1e6,
        "gb" => 1e9,
        "k" | "kib" => 1024.0,
        "m" | "mib" => 1024.0f64.powi(2),
        "g" | "gib" => 1024.0f64.powi(3),
        _ => f64::NAN,
    };
    match number.trim().parse::<f64>().map(|number| number * scale) {
        Ok(bytes) if bytes >= 0.0 => Ok(bytes as u64),
        _ => Err("write a size such as 512MiB or 8GiB".to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_keep_three_digits() {
        assert_eq!(duration(0.312), "0.312 ns");
        assert_eq!(duration(999.7), "1.00 µs");
        assert_eq!(duration(1_920_000.0), "1.92 ms");
        assert_eq!(duration(4.2e12), "4200 s");
        assert_eq!(bytes(16.0 * 1024.0 * 1024.0), "16.0 MiB");
        assert_eq!(amount(521.4), "521");
    }

    #[test]
    fn sizes_are_read_in_both_systems() {
        assert_eq!(parse_bytes("64KiB"), Ok(65_536));
        assert_eq!(parse_bytes("1.5 gb"), Ok(1_500_000_000));
        assert!(parse_bytes("lots").is_err() && parse_bytes("-1").is_err());
    }
}
