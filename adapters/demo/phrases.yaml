# What the generated reviews are made of. {a} is an aspect of the product, {p} the product, {s} a setting.
# Products of one family are praised in the same words, which is what lets a model carry over.

frames:
  - I bought this {p} {s}.
  - We chose the {p} {s}, mostly because of the {a}.
  - This is my second {p}, and I got it {s}.
  - A friend told me about the {a}, so I tried this {p}.
  - Most reviews of the {p} talk about the {a} or the {a}.
  - It took me a while to form a view of the {a}.
  - I compared the {a} with that of another {p}.
  - My sister asked about the {a} {s}.
  - The first thing you notice is the {a}.
  - There is a lot to say about the {a} and the {a}.
  - I had high hopes for the {a}.
  - After a few weeks with the {p}, here are my thoughts.

opinions:
  - The {a} is {o}.
  - I found the {a} {o}.
  - Honestly, the {a} was {o}.
  - To me the {a} seems {o}.
  - You will find the {a} {o}.
  - Overall, the {p} is {o}.

families:
  any:
    positive: [great, excellent, very good, wonderful, better than I expected, worth the money, first rate]
    negative: [bad, terrible, very poor, awful, a disappointment, a waste of money, second rate]
  stories:
    positive: [gripping, moving, witty, vivid, haunting, clever, heartfelt, suspenseful, original, absorbing,
      beautifully told, memorable, charming, profound, thrilling, tender, inventive, masterful]
    negative: [dull, predictable, shallow, tedious, clumsy, preachy, forgettable, contrived, wooden, muddled,
      painfully slow, pretentious, lifeless, derivative, bloated, corny, aimless, repetitive]
  devices:
    positive: [sturdy, reliable, responsive, lightweight, accurate, durable, intuitive, quiet, well built,
      precise, efficient, rock solid, snappy, ergonomic, dependable, sleek, rugged, seamless]
    negative: [flimsy, unreliable, laggy, bulky, faulty, noisy, defective, glitchy, cheaply made,
      unresponsive, fragile, broken already, overheating, wobbly, buggy, loose, cracked, fiddly]
  food:
    positive: [fresh, delicious, fragrant, crisp, rich, flavourful, smooth, generous, wholesome, mellow]
    negative: [stale, bland, bitter, soggy, greasy, rancid, watery, burnt, gritty, artificial]

products:
  novels:
    family: stories
    names: [novel, book, paperback, mystery, trilogy, memoir, hardback]
    aspects: [plot, prose, narrator, ending, first chapter, heroine, dialogue, translation, epilogue, writing,
      villain, backstory, love story, prologue, subplot, point of view]
    settings: [for my book club, at the library sale, to read on the train, after meeting the author,
      for a rainy weekend, to read at bedtime, because it won a prize]
  films:
    family: stories
    names: [film, movie, DVD, sequel, documentary, box set, remake]
    aspects: [screenplay, acting, soundtrack, opening scene, cast, direction, cinematography, finale, editing,
      lead actor, car chase, commentary, animation, plot, dialogue, ending]
    settings: [for movie night, after seeing the trailer, to watch with the kids, for the director,
      after missing it at the cinema, during the festival, for the bonus features]
  cameras:
    family: devices
    names: [camera, camcorder, compact, zoom lens, action cam, tripod kit]
    aspects: [autofocus, shutter, viewfinder, flash, battery, screen, sensor, memory card slot, menu, strap,
      charger, zoom, lens cap, mode dial, firmware, stabiliser]
    settings: [for a safari, to shoot weddings, for holiday photos, to replace my old one, for night shots,
      for a photography class, to film the match]
  phones:
    family: devices
    names: [phone, smartphone, handset, tablet, smartwatch, headset]
    aspects: [battery, screen, charger, speaker, keyboard, signal, menu, firmware, microphone, case,
      touchscreen, memory card slot, bluetooth, power button, sensor, cable]
    settings: [for work calls, to replace my old one, on a new contract, for my commute, for video chats,
      for my teenager, to take abroad]
  kitchen:
    family: devices
    names: [blender, kettle, toaster, mixer, coffee grinder, pressure cooker]
    aspects: [motor, lid, blade, handle, timer, cord, jug, thermostat, switch, base, whisk, seal, spout, dial,
      filter, drip tray]
    settings: [for our new kitchen, to make soup, as a wedding gift, for daily breakfasts, to bake bread,
      for the office, after ours gave up]
  groceries:
    family: food
    names: [tea, coffee, granola, olive oil, chocolate, pasta sauce]
    aspects: [taste, aroma, texture, blend, aftertaste, roast, filling, seasoning, portion, recipe, colour,
      first sip]
    settings: [for the pantry, at the market, for lunch boxes, as a treat, in bulk, for a picnic]
