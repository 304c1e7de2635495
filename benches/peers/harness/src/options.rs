use workload::Scenario;

const USAGE: &str =
    "usage: PEER SCENARIO [--ticks N] [--loss P] [--plain | --diff] [--players N] [--threads]";

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    /// Motion is quantized and bit-packed.
    Packed,
    /// Motion is ten `f32` sent through the peer's default derive.
    Plain,
    /// Motion is quantized and sent through the peer's log of differences.
    Diff,
}

impl Mode {
    pub fn name(self) -> &'static str {
        match self {
            Self::Packed => "packed",
            Self::Plain => "plain",
            Self::Diff => "diff",
        }
    }
}

pub struct Options {
    pub scenario: Scenario,
    pub mode: Mode,
    pub ticks: u32,
    pub loss: f32,
    /// Run the server's systems on the peer's multi-threaded executor.
    pub threads: bool,
}

impl Options {
    /// Exits with the usage unless the arguments are valid and name one of `modes`.
    pub fn from_args(modes: &[Mode]) -> Self {
        let options = Self::parse(std::env::args().skip(1));
        options.filter(|options| modes.contains(&options.mode)).unwrap_or_else(|| {
            eprintln!("{USAGE}");
            std::process::exit(2)
        })
    }

    fn parse(mut args: impl Iterator<Item = String>) -> Option<Self> {
        let mut scenario = Scenario::named(&args.next()?)?;
        let players = 1..=scenario.players;
        let (mut mode, mut ticks, mut loss, mut threads) = (Mode::Packed, 120, 0.0, false);
        while let Some(arg) = args.next() {
            match arg.as_str() {
                "--ticks" => ticks = args.next()?.parse().ok()?,
                "--loss" => loss = args.next()?.parse().ok()?,
                "--players" => scenario.players = args.next()?.parse().ok()?,
                "--plain" => mode = Mode::Plain,
                "--diff" => mode = Mode::Diff,
                "--threads" => threads = true,
                _ => return None,
            }
        }
        let valid = ticks > 0 && (0.0..1.0).contains(&loss) && players.contains(&scenario.players);
        valid.then_some(Self { scenario, mode, ticks, loss, threads })
    }

    /// The scenario's name, followed by the number of players if that was reduced.
    pub fn label(&self) -> String {
        let Scenario { name, players, .. } = self.scenario;
        match Scenario::named(name) {
            Some(full) if full.players == players => name.into(),
            _ => format!("{name}/{players}"),
        }
    }
}
