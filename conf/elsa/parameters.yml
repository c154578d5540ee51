# The cohort of Oliver et al. 2024, from the English Longitudinal Study of Ageing.
# These names and codes come from public analysis scripts, not from the codebook: check them.

files:
  cohort: data/01_raw/elsa    # the unpacked download, such as UKDA-5050-stata
  subfolder: elsa
  reports: data/08_reporting/elsa
  predictions: data/07_model_output/elsa
  models: data/06_models/elsa
  best_model: data/06_models/elsa/best
  model: data/06_models/elsa/best

cohort:
  dropouts: traced            # deaths come from a register; lost: statuses 7 and 9 say nothing
  as_diagnosed: false         # true: date illness to the interview, as the paper does

# In a name, {w} stands for the wave.
elsa:
  harmonized_files: [gh_elsa_h, h_elsa_g3, h_elsa_g2]  # the first one found is read
  key: idauniq
  baseline_wave: 2
  last_wave: 6
  years_between_waves: 2

  weight: r{w}cwtresp         # at baseline; those without one, such as younger partners, are excluded
  household: hh{w}hhid        # at baseline; set this or the weight to null to leave it out

  interviewed: inw{w}
  status: r{w}iwstat
  alive: [1, 4]               # interviewed, or known to be alive
  died_since_last_wave: 5
  died_earlier: 6             # any other status says nothing
  diagnoses:                  # 1 if ever diagnosed; of two in the same wave, the first listed counts
    dementia: ["r{w}demene", "r{w}alzhe"]
    psychiatric condition: ["r{w}psyche"]

  missing_codes: [-30, -1]    # every value in this range is missing
  may_be_negative: ["h{w}atotb", "h{w}itot"]

  limiting_illness:           # optional; 1 is yes and 2 is no in this file
    file: wave_2_core_data_v4
    has_illness: Heill
    limited: Helim
    name: limiting_illness

  binary:
    [ragender, raracem, "r{w}hlthlm", "r{w}hibpe", "r{w}diabe", "r{w}hearte", "r{w}stroke",
     "r{w}hchole", "r{w}cancre", "r{w}lunge", "r{w}asthmae", "r{w}arthre", "r{w}osteoe",
     "r{w}parkine", "r{w}catracte", "r{w}dressa", "r{w}walkra", "r{w}batha", "r{w}eata",
     "r{w}beda", "r{w}toilta", "r{w}mapa", "r{w}mealsa", "r{w}shopa", "r{w}phonea", "r{w}medsa",
     "r{w}housewka", "r{w}moneya", "r{w}walk100a", "r{w}sita", "r{w}chaira", "r{w}climsa",
     "r{w}clim1a", "r{w}stoopa", "r{w}armsa", "r{w}pusha", "r{w}lifta", "r{w}dimea",
     "r{w}depres", "r{w}effort", "r{w}sleepr", "r{w}whappy", "r{w}flone", "r{w}enlife",
     "r{w}fsad", "r{w}going", "r{w}painfr", "r{w}urinai", "r{w}fall", "r{w}smokev",
     "r{w}smoken", "r{w}drink", "r{w}work"]
  nominal: ["r{w}mstat"]
  numeric:
    ["r{w}agey", raeducl, "h{w}hhres", "h{w}atotb", "h{w}itot", "r{w}shlt", "r{w}sight",
     "r{w}hearing", "r{w}vgactx_e", "r{w}mdactx_e", "r{w}ltactx_e", "r{w}imrc", "r{w}dlrc",
     "r{w}orient", "r{w}verbf", "r{w}mbmi", "r{w}systo", "r{w}gripsum", "r{w}wspeed"]

  # With cohort.landmark, in years since the baseline wave, these are read at each wave, as visits.
  repeated:
    ["r{w}shlt", "r{w}imrc", "r{w}dlrc", "r{w}orient", "r{w}verbf", "r{w}mbmi", "r{w}systo",
     "r{w}gripsum", "r{w}wspeed", "r{w}depres", "r{w}whappy"]
  not_asked:                  # the waves that lack a variable
    "r{w}shlt": [3]
    "r{w}verbf": [6]
    "r{w}fall": [4]
    "r{w}mbmi": [3, 5]
    "r{w}systo": [3, 5]
    "r{w}gripsum": [3, 5]
