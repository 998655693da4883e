-- wrk script: posts pictures in turn, and writes "status microseconds" for every reply.
-- Arguments: the results file, the mean pause of a connection in ms, then the pictures.
-- wrk's own figures mix 200s with 503s, so each request carries its start time as its id.
local ffi = require("ffi")
ffi.cdef("typedef struct { long seconds, nanoseconds; } stamp; int clock_gettime(int, stamp *);")
local stamp = ffi.new("stamp")
local bodies, sent, results = {}, 0, nil

local function now()
  ffi.C.clock_gettime(0, stamp)
  return tonumber(stamp.seconds) % 100000 * 1e6 + math.floor(tonumber(stamp.nanoseconds) / 1000)
end

function init(args)
  results = io.open(args[1], "w")
  results:setvbuf("line")
  local pause = tonumber(args[2])
  if pause > 0 then
    delay = function() return -pause * math.log(1 - math.random()) end -- Poisson arrivals
  end
  for index = 3, #args do
    bodies[#bodies + 1] = io.open(args[index], "rb"):read("*a")
  end
end

function request()
  sent = sent + 1
  local headers = { ["Content-Type"] = "image/jpeg", ["X-Request-ID"] = string.format("%d", now()) }
  return wrk.format("POST", nil, headers, bodies[sent % #bodies + 1])
end

function response(status, headers)
  results:write(status, " ", string.format("%d", now() - tonumber(headers["x-request-id"])), "\n")
end
