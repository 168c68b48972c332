//! Broken requests.

use std::io::Write;
use std::net::Shutdown;

use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use super::{Served, answer, configured, scan};

const CASES: u64 = 600;

/// A scan of `len` ones, in one of the three encodings.
#[derive(Debug)]
struct Encoded {
    line: &'static str,
    json_len: Option<u64>,
    body: Vec<u8>,
    /// Where its raw values begin.
    values_at: usize,
}

impl Encoded {
    /// `claimed` is the length that its shape gives.
    fn new(encoding: u64, len: usize, claimed: u64) -> Self {
        let (line, raw) = ("POST /v2/models/scan/infer", 1i64.to_le_bytes().repeat(len));
        let mut input = json!({"name": "values", "datatype": "INT64", "shape": [claimed]});
        match encoding {
            0 => {
                let mut body = scan(vec![1; len]).into_frame().unwrap().to_vec();
                // The header ends with the shape. bincode gives a short number one byte, and marks a long one.
                let place = body.len() - raw.len() - 1;
                if claimed != len as u64 {
                    body.splice(place..=place, [253].into_iter().chain(claimed.to_le_bytes()));
                    body[8] += 8;
                }
                Self {
                    line: "POST /frame",
                    json_len: None,
                    values_at: body.len() - raw.len(),
                    body,
                }
            }
            1 => {
                input["parameters"] = json!({"binary_data_size": claimed.wrapping_mul(8)});
                let json = json!({"inputs": [input], "parameters": {"binary_data_output": true}})
                    .to_string();
                Self {
                    line,
                    json_len: Some(json.len() as u64),
                    values_at: json.len(),
                    body: [json.as_bytes(), &raw].concat(),
                }
            }
            _ => {
                input["data"] = json!(vec![1; len]);
                let body = json!({"inputs": [input], "parameters": {"binary_data_output": true}})
                    .to_string()
                    .into_bytes();
                Self { line, json_len: None, values_at: body.len(), body }
            }
        }
    }

    /// Promises `content_length` bytes, and hangs up if it has fewer.
    fn send(&self, served: &Served, content_length: u64) -> Option<(u16, Vec<u8>)> {
        let header = self.json_len.map(|len| format!("Inference-Header-Content-Length: {len}\r\n"));
        let mut stream = served.begin(self.line, &header.unwrap_or_default(), content_length);
        // A refusal can come before the last byte.
        let _ = stream.write_all(&self.body);
        if content_length > self.body.len() as u64 {
            let _ = stream.shutdown(Shutdown::Write);
        }
        answer(stream)
    }
}

pub fn huge(random: &mut SmallRng) -> u64 {
    (1u64 << random.random_range(24..64)) + random.random_range(0..3) - 1
}

/// Breaks a good request. Gives the length to promise, and whether it is sure to be wrong.
fn broken(encoding: u64, len: usize, random: &mut SmallRng) -> (Encoded, u64, bool) {
    let mut request = Encoded::new(encoding, len, len as u64);
    let (whole, mut promised, mut is_wrong) = (request.body.len(), None, true);
    match random.random_range(0..9) {
        0 => request.body.truncate(random.random_range(0..whole)),
        1 => request.body.extend(std::iter::repeat_n(b'x', random.random_range(1..20))),
        2 => promised = Some(whole as u64 + random.random_range(1..1000)),
        3 => promised = Some(huge(random)),
        4 => request = Encoded::new(encoding, len, huge(random)),
        5 => {
            request =
                Encoded::new(encoding, len, (len as u64 + random.random_range(1..100)) % 100 + 100)
        }
        6 => {
            let wrong = *[
                huge(random).min(u32::MAX.into()),
                random.random_range(0..request.values_at as u64 - 12),
            ]
            .choose(random)
            .unwrap();
            match encoding {
                0 => request.body[8..12].copy_from_slice(&(wrong as u32).to_le_bytes()),
                _ => request.json_len = Some(wrong),
            }
        }
        7 => {
            // Any byte of a frame's header may be a length. Any of JSON may open an array.
            let place = random.random_range(0..request.values_at);
            let filler = if encoding == 0 {
                [253].into_iter().chain(huge(random).to_le_bytes()).collect()
            } else {
                vec![b'['; 100_000]
            };
            request.body.splice(place..=place, filler);
            request.body[8] += if encoding == 0 { 8 } else { 0 };
            is_wrong = false;
        }
        _ => {
            for _ in 0..random.random_range(1..4) {
                request.body[random.random_range(0..request.values_at)] = random.random();
            }
            is_wrong = false;
        }
    }
    let promised = promised.unwrap_or(request.body.len() as u64);
    (request, promised, is_wrong)
}

#[test]
fn each_broken_request_is_refused_and_the_next_good_one_is_answered() {
    let folder = configured("[limits]\nrequest_mib = 16\nin_flight_mib = 64\nslow_s = 300");
    let mut served = folder.serve_frugally();
    let answers_well = |encoding, len: usize| {
        let good = Encoded::new(encoding, len, len as u64);
        let (status, body) = good.send(&served, good.body.len() as u64).unwrap();
        status == 200
            && body.ends_with(&(0..len as i64).flat_map(i64::to_le_bytes).collect::<Vec<_>>())
    };
    assert!(answers_well(0, 10));
    served.cap_memory(256);

    for seed in 0..CASES {
        let mut random = SmallRng::seed_from_u64(seed);
        let (encoding, len) = (seed % 3, random.random_range(0..100));
        let (request, promised, is_wrong) = broken(encoding, len, &mut random);
        match request.send(&served, promised) {
            Some((400 | 404 | 413, body)) => {
                let refusal: serde_json::Value = serde_json::from_slice(&body).unwrap();
                assert!(
                    (10..1000).contains(&refusal["error"].as_str().unwrap().len()),
                    "seed {seed}: {refusal}"
                );
            }
            Some((200, _)) if !is_wrong => {}
            // A sender that hangs up is owed no answer.
            None if promised > request.body.len() as u64 => {}
            other => panic!(
                "seed {seed}: {:?}",
                other.map(|(status, body)| (status, String::from_utf8_lossy(&body).into_owned()))
            ),
        }
        assert!(answers_well(encoding, len), "after seed {seed}");
    }
    served.is_unharmed();
}

#[test]
fn a_compressed_body_is_limited_by_what_it_decompresses_to() {
    let folder = configured("[limits]\nrequest_mib = 16\nin_flight_mib = 64\nslow_s = 300");
    let mut served = folder.serve_frugally();
    let send = |encoding: &str, body: &[u8]| {
        let (status, body) =
            served.ask("POST /frame", &format!("Content-Encoding: {encoding}\r\n"), body);
        (status, String::from_utf8_lossy(&body).into_owned())
    };
    let good = gzipped(&scan(vec![1; 9]).into_frame().unwrap());
    assert_eq!(send("GZIP", &good).0, 200);
    served.cap_memory(256);
    let mut flipped = good.clone();
    flipped[good.len() - 6] ^= 1;
    for (encoding, body, status, cause) in [
        ("gzip", &gzipped(&vec![0; 8 << 20]).repeat(128)[..], 413, "limits.request_mib"),
        ("gzip", &good[..good.len() - 9], 400, "cannot be read as gzip"),
        ("gzip", &flipped, 400, "cannot be read as gzip"),
        ("deflate", &good, 400, "cannot be read as deflate"),
        ("br", &good, 400, "not one of gzip, deflate"),
    ] {
        let answer = send(encoding, body);
        assert!(answer.0 == status && answer.1.contains(cause), "{cause}: {answer:?}");
    }
    served.is_unharmed();
}

pub fn gzipped(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}
