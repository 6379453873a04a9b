"""The words in which people report each danger, and the harmless uses of the same words."""

from triage.interview.language import MACHINE, NOT

PART = (
    r"(?:psu|power (?:supply|brick|strip|cord|button)|charger|adapter|plug|outlet|cord|cable|wires?|ups|pdu|rack|case"
    r"|chassis|casing|vents?|fans?|(?:mother|main)?board|mobo|gpu|graphics card|capacitors?|batter(?:y|ies)|keyboard"
    r"|keys|monitor|connector|usb port|metal|(?:server |comms )?room|cabinet)"
)
THING = rf"(?:{MACHINE}|{PART})"
FLUID = (
    r"(?:water|liquid|coffee|tea|soda|coke|cola|juice|beer|wine|milk|drink|coolant|fluid|rain|rainwater|soup|latte"
    r"|lemonade|pepsi|red ?bull|smoothie|condensation|moisture)"
)
FLOWS = r"(?:is|was|has|had|just|got|gotten|went|gone|ran|came|ended up|right|down|\w+ing|(?:seep|pool|pour|leak)ed)"
DRIVE = r"\b(?:(?:hard ?)?(?:drive|dis[kc])s?|hdds?|hd|sd[a-z]|seagate|barracuda|western digital|platters?|nas)\b"
NOT_A_DRIVE = (
    r"\b(?:fans?|keyboard|keys?|mouse|[dt]\w+pad|speakers?|audio|headphones?|relay|hinge|printer|dvd|cd|optical)\b"
)
SMELL = r"\b(?:smell\w*|smelt|odou?rs?|stink\w*|stank|stench|reek\w*|whiff|scent|fumes)\b"
BURNT = (
    r"burn(?:ing|in|t|ed|y)?|scorch\w+|charred|acrid|melt(?:ing|ed)|singed|ozone|smoky|smokey"
    r"|fried|frying?|frazzled|(?:cook|roast|sizzl)(?:ing|ed)"
)
BATTERY = r"\b(?:batt?e?r(?:y|ys|y's|ies)|batt|lipo|cells?)\b"
SWOLLEN = (
    r"sw[oe]ll?en|swell(?:s|ing|ed)?|bulg(?:e|es|ed|ing)|puff(?:y|ed|ing)|bloat(?:ed|ing)|expand(?:ed|ing)"
    r"|balloon\w+|inflat(?:ed|ing)|like a (?:balloon|pillow|cushion|football)"
)
GROWS = (
    r"\b(?:logs?|database|table|partition|array|volume|pool|storage|software|app|driver|menu|icon|windows|life)\b"
    rf"(?! {MACHINE})"
)
MISSED = rf"\b(?:near|next to|beside|floor|desk|table|carpet|myself)\b|{FLUID} {NOT}"
NOISE = r"(?:click|tick|clunk|clack|grind|scrap|scratch|knock|screech|crunch)"
SOFTWARE = (
    r"\b(?:alerts?|alertmanager|events?|triggers?|timers?|cron\w*|\w*hooks?|jobs?|rules?|tests?|pipeline|ci|build"
    r"|deploy\w*|prod|production|queue|logs?|dashboard|api|app|database|db|site|website|cluster|executors?|suite)\b"
    rf"(?! (?:{MACHINE}|room|rack))"
)

PHYSICAL = rf"\b(?:{THING}|it'?s?)\b|{DRIVE}|{SMELL}"
# Blanked before any cue is sought.
HARMLESS = (
    r"\b(?:smoke[- ]?(?:test\w*|ping|checks?|suites?|screen|free|jobs?|stage|runs?|builds?|and mirrors|break"
    r"|pass\w*|fail\w*|ok)|(?:i'?m|i am|i was) smoking|on fire (?:os|tv)"
    r"|smoking (?:gun|fast|area)|holy smokes?|(?:i|he|she|we|they) (?:don'?t |do not )?smoke"
    r"|(?:no|non)-smok\w+|(?<!caught )(?<!on )fire[- ](?:wall\w*|fox|wire|drills?|up|off|and[- ]forget|fight\w*|tv"
    r"|stick|tablet|sale|away)"
    r"|(?:dumpster|kindle|amazon|friendly|rapid|sure|under|sun|python)[- ]fire|(?:put|puts|putting) out fires"
    r"|fighting fires|flame[- ]?(?:graphs?|charts?|wars?)|lp\d+:? on fire|printer on fire"
    r"|(?:apache|py|adobe|cisco|dgx)[- ]spark|spark(?:s|ed|ing)? (?:joy|(?:an?|my|the) (?:idea|debate|interest))"
    r"|(?<!of )(?<!like )(?<!smell )(?<!smells )burn(?:s|ing|ed|t)? (?!smell|odou?r|plastic)(?:through"
    r"|(?:up )?(?:\w+ ){0,3}?(?:\d+%|cpu(?! smell)|cycles|cores?|ram|memory|money|budget"
    r"|cash|time|credits|bandwidth|iso|dvds?|cds?|discs?|image))"
    r"|burn[- ](?:in|rate|down chart)|code smells?|(?:liquid|water)[- ](?:cool(?:ing|ed|er)|metal|crystal|templates?"
    r"|block|marks?|resistant|proof)|(?:high|low)[- ]water"
    r"|(?:memory|mem|fd|connection|descriptor|handle|dns|data) leak\w*"
    r"|leak\w* (?:memory|connections|file|handles|sockets)|coffee (?:lake|script|break|shop)"
    r"|(?:syn|udp|icmp|ping|log)[- ]flood\w*|shock[- ](?:sensor|proof|mount\w*|protection|resistant)"
    r"|(?:double|right|left|middle|single)[- ]click\w*|grind(?:s|ing)? to a (?:halt|crawl|stop)"
    r"|(?:i|we|you|users?|when|after|by|tried|try|on) click(?:s|ed|ing)?(?! (?:noise|sound|start))"
    r"|(?<!drive )(?<!disk )(?<!hdd )(?<!is )(?<!keeps )(?<!started )(?<!'s )(?<!it )click(?:s|ed|ing)?"
    r" (?:on(?! (?:boot|start|power|spin|and))|the|an?(?! lot| few)|ok|it|that|any\w*|through|here|save|next)"
    r"|(?:clock|timer|cpu|scheduler) ticks?|scratch (?:dis[kc]|drive|space|volume)|from scratch)\b"
)
# A path, a unit, a host or a variable.
NAME = r"[_=@\\]|^\W*/\w|/.*/.*/|[a-z]-?\d|\w\.(?:service|timer|socket|log|sh|py|conf|ya?ml|com|org|net|io|local)\b"
